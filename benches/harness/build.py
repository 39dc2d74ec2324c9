"""Builds the engines and generates their inputs."""

import json
import math
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from .cache import CACHE, REPOSITORY, cached, call, fingerprint
from .engines import CORE, EVERYDAY, WORKLOADS

PEERS = REPOSITORY / "benches/peers"
FLINK_VERSION = "2.2.0"
DUCKDB_VERSION = "2.0.1"
# How many changes of `revenue` the engines that batch them take at a time.
BATCH, LARGE_BATCH = 10_000, 100_000


def program_of(workload):
    """Return the name of streamdsl's program for a workload."""
    return "everyday" if workload in EVERYDAY else "workload"


def streamdsl(programs, directory=None):
    """Return the programs' paths by name: in `directory`, or else of a new release build."""
    if directory:
        return {program: directory / program for program in programs}
    messages = call(
        "cargo", "build", "--release", "--package", "streamdsl-benches",
        *(f"--bin={program}" for program in programs),
        "--message-format", "json-render-diagnostics", cwd=REPOSITORY, stdout=subprocess.PIPE,
    )
    paths = (json.loads(line).get("executable") for line in messages.splitlines())
    return {Path(path).name: Path(path) for path in paths if path}


def pip(directory, requirement):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    return cached(CACHE / directory, lambda path: call(*install, path, requirement))


def cargo_build(crate, binary, path, *options):
    """Build a program of one of the peers' crates, and copy it to `path`."""
    output = Path(os.environ.get("CARGO_TARGET_DIR") or CACHE / "bench-target").resolve()
    call("cargo", "build", "--release", "--locked", "--target-dir", output, "--bin", binary, *options, cwd=crate)
    shutil.copy(output / "release" / binary, path)


def rust(binary):
    def build(path):
        features = ["--features", binary] if binary in ("renoir", "timely") else []
        cargo_build(PEERS / "rust", binary, path, *features)

    sources = ["Cargo.toml", "src/lib.rs", "src/input.rs", "src/calendar.rs", f"src/bin/{binary}.rs", f"src/bin/{binary}"]
    version = fingerprint(*(PEERS / "rust" / source for source in sources))
    return cached(CACHE / "bench-bin" / f"{binary}-{version}", build)


def dbsp():
    crate = PEERS / "dbsp"
    version = fingerprint(crate / "Cargo.toml", crate / "Cargo.lock", crate / "src")
    return cached(CACHE / "bench-bin" / f"dbsp-{version}", lambda path: cargo_build(crate, "dbsp-peer", path))


def flink(main, heap="4g"):
    jars = pip(f"flink-{FLINK_VERSION}", f"apache-flink-libraries=={FLINK_VERSION}") / "pyflink/lib/*"
    sources = PEERS / "flink"
    classes = cached(
        CACHE / "bench-bin" / f"flink-{fingerprint(sources)}",
        lambda path: call("javac", "-proc:none", "-cp", jars, "-d", path, *sources.glob("*.java")),
    )
    return [
        "java", f"-Xms{heap}", f"-Xmx{heap}", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages",
        *shlex.split(os.environ.get("JAVA_OPTS", "")),
        "-cp", f"{classes}:{sources}:{jars}", main,
    ]


def duckdb(script):
    library = pip(f"duckdb-{DUCKDB_VERSION}", f"duckdb=={DUCKDB_VERSION}")
    return [sys.executable, PEERS / "duckdb" / script, library]


def generated(spec, rows, seed):
    """Return the path of an input. It is generated once for each size, seed and generator."""
    generator = "generate" if spec.workload in CORE else "everyday-generate"

    def generate(path):
        source = generated(spec.source, rows, seed) if spec.source else os.devnull
        with open(source, "rb") as original, path.open("wb") as file:
            call(rust(generator), spec.workload, rows, seed, stdin=original, stdout=file)
            # Otherwise the kernel would write the file back during the timed runs.
            os.fsync(file.fileno())

    version = fingerprint(*(PEERS / "rust/src/bin" / name for name in {"generate.rs", generator}))
    stem, extension = spec.file.split(".")
    return cached(CACHE / "bench-data" / f"{stem}-{rows}-{seed}-{version}.{extension}", generate)


def input_file(workload, rows, seed):
    spec = WORKLOADS[workload]
    return generated(spec.input, math.ceil(rows * spec.scale), seed)


def command(setup, workload, file, scratch, programs):
    """Return the command for one run, having built what it needs."""
    if setup.program == "streamdsl":
        sink = [scratch.output, "--quiet"] if workload in EVERYDAY else []
        budget = ["--state-memory", "256MiB", "--state-dir", scratch.disk]
        flags = {"unpinned": ["--no-pin"], "budget": budget}.get(setup.variant, [])
        return [programs[program_of(workload)], workload, file, setup.threads, *sink, *flags]
    if workload == "revenue":
        return revenue_command(setup, [file, setup.threads, scratch.output])
    if workload in EVERYDAY:
        return everyday_command(setup, workload, file, scratch)
    job = [workload, file, setup.threads]
    if setup.program == "floor":
        return [rust("floor"), workload, file, "--split" if setup.variant == "split" else setup.variant]
    if setup.program == "flink":
        return [*flink("Jobs"), *job, setup.variant]
    if setup.program == "duckdb":
        return [*duckdb("batch.py"), *job]
    return [rust(setup.program), *job, setup.variant]


def everyday_command(setup, workload, file, scratch):
    job = [workload, file, setup.threads, scratch.output]
    if setup.program == "floor":
        return [rust("everyday-floor"), workload, file, scratch.output]
    if setup.program == "duckdb":
        return [*duckdb("everyday.py"), *job]
    if setup.variant == "rocksdb":
        return [*flink("EverydayJobs", "1g"), *job, scratch.disk]
    return [*flink("EverydayJobs", "10g" if workload == "big_state" else "4g"), *job]


def revenue_command(setup, job):
    if setup.program == "dbsp":
        return [dbsp(), *job, LARGE_BATCH if setup.variant == "large-batch" else BATCH]
    return [*flink("RevenueJob"), *job, *([BATCH] if setup.variant == "mini-batch" else [])]
