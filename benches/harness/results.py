"""Raw results: their file format, their agreement and their medians."""

import json
from statistics import median
from typing import NamedTuple

from .cache import Failure
from .engines import ENGINES, WORKLOADS, Setup


class Run(NamedTuple):
    workload: str
    rows: int
    seed: int
    engine: str
    threads: int
    rows_out: int
    checksum: int
    seconds: float
    cpu: float
    peak_mib: float
    # A checksum that depends on the order of the rows, where an engine must write the floor's bytes.
    ordered: object = None

    @property
    def setup(self):
        return Setup(self.engine, self.threads)

    def to_json(self):
        return json.dumps(self._asdict())


def load(path):
    """Return the runs in a file that has one JSON object a line."""
    runs = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        try:
            run = Run(**json.loads(line))
        except (ValueError, TypeError):
            raise Failure(f"{path}:{number}: this is not a saved run") from None
        if run.engine not in ENGINES or run.workload not in WORKLOADS:
            raise Failure(f"{path}:{number}: unknown engine or workload")
        runs.append(run)
    return runs


def check_agreement(runs):
    """Fail unless all runs on the same input gave the same output."""
    firsts, firsts_in_order = {}, {}
    for run in runs:
        case = (run.workload, run.rows, run.seed)
        where = f"{run.workload}, {run.rows} rows, seed {run.seed}"
        first = firsts.setdefault(case, run)
        if (run.rows_out, run.checksum) != (first.rows_out, first.checksum):
            both = "".join(f"\n  {r.setup}: rows={r.rows_out} checksum={r.checksum}" for r in (first, run))
            raise Failure(f"outputs differ on {where}:{both}")
        if run.ordered is not None:
            first = firsts_in_order.setdefault(case, run)
            if run.ordered != first.ordered:
                raise Failure(f"({first.setup}) and ({run.setup}) write their rows in different orders on {where}")


class Summary:
    """The runs on inputs of one size. A figure is None where there was no run."""

    def __init__(self, runs, rows):
        self.rows = rows
        self.runs = [run for run in runs if run.rows == rows]
        self.setups = sorted({run.setup for run in self.runs}, key=Setup.rank)
        self.workloads = [w for w in WORKLOADS if any(run.workload == w for run in self.runs)]

    def of(self, setup, workload):
        return [run for run in self.runs if (run.setup, run.workload) == (setup, workload)]

    def rows_out(self, workload):
        return next(run.rows_out for run in self.runs if run.workload == workload)

    def seconds(self, setup, workload):
        runs = self.of(setup, workload)
        return median(run.seconds for run in runs) if runs else None

    def cpu(self, setup, workload):
        runs = self.of(setup, workload)
        return median(run.cpu for run in runs) if runs else None

    def peak_mib(self, setup, workload):
        return max((run.peak_mib for run in self.of(setup, workload)), default=None)


def summaries(runs):
    return [Summary(runs, rows) for rows in sorted({run.rows for run in runs})]


def figure(value):
    """Format to three digits, or more if the whole part needs them."""
    if value is None:
        return ""
    return f"{value:.{sum(value < limit for limit in (1, 10, 100))}f}"
