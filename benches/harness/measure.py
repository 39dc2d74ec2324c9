"""Times one process."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .cache import CACHE, Failure, call

ZEROS = bytes(1 << 20)


class Scratch(NamedTuple):
    """Where runs may write."""

    # The file of an everyday workload. It is in memory, so that no disk is timed.
    output: Path
    disk: Path
    # The bytes that were last written for each workload.
    sizes: dict

    def output_files(self):
        """Flink writes a file for each thread, beside `output`."""
        return sorted(self.output.parent.iterdir())

    def delete_output(self):
        for file in self.output_files():
            file.unlink()


@contextmanager
def new_scratch():
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory, tempfile.TemporaryDirectory(dir=CACHE) as disk:
        yield Scratch(Path(memory) / "output.csv", Path(disk), {})


def launcher():
    # A child's peak memory starts at its parent's, which is about 1 MiB for GNU time and more than
    # some engines ever use for Python.
    if path := shutil.which("time"):
        return path
    raise Failure("GNU time is needed to measure memory; install the package `time`")


def warm(file):
    """Put the file in the page cache, from which every engine reads."""
    with open(file, "rb") as opened:
        while opened.read(1 << 20):
            pass


def warm_memory(scratch, size):
    """Use and free this much memory. A virtual machine's first touch of a page can cost more than writing it."""
    with tempfile.TemporaryFile(dir=scratch.output.parent) as file:
        for offset in range(0, size, 1 << 20):
            os.pwrite(file.fileno(), ZEROS, offset)


def named_values(printed):
    return dict(word.split("=", 1) for word in printed.split() if "=" in word)


def measure(command, workload, file, scratch, digest):
    """Return the `name=value` words that the engine prints, and its `cpu` and `peak_mib`.

    If it has written files, the words that the program `digest` prints for them are added.
    """
    warm(file)
    warm_memory(scratch, scratch.sizes.get(workload, 0))
    words = [str(word) for word in command]
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = [launcher(), "--format=%U %S %M", f"--output={usage.name}", *words]
        done = subprocess.run(timed, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            raise Failure(f"status {done.returncode} from {' '.join(words)}")
        user, system, kib = map(float, usage.read().split())
    printed = named_values(done.stdout)
    if written := scratch.output_files():
        printed |= named_values(call(digest, *written, stdout=subprocess.PIPE, text=True))
        scratch.sizes[workload] = sum(path.stat().st_size for path in written)
        scratch.delete_output()
    if not {"rows", "checksum", "seconds"} <= printed.keys():
        raise Failure(f"no result from {' '.join(words)}")
    return printed | {"cpu": f"{user + system:.2f}", "peak_mib": f"{kib / 1024:.1f}"}
