"""The results as Markdown."""

from .engines import PEAK_MIB, WORKLOADS, Setup
from .results import figure

ONE, TWO, FLOOR = Setup("streamdsl", 1), Setup("streamdsl", 2), Setup("floor", 1)


def table(caption, header, rows):
    """Lay out rows of (workload, cells), leaving out those that are empty."""
    rows = [[f"`{workload}`", *cells] for workload, cells in rows if any(cells)]
    if not rows:
        return ""
    lines = [["Workload", *header], ["---"] + ["--:"] * len(header), *rows]
    return f"{caption}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratio(top, bottom):
    # A tiny input can take less than the millisecond that engines report in.
    return f"{top / bottom:.2f}x" if top and bottom else ""


def by_setup(caption, summary, cell, setups=None):
    setups = summary.setups if setups is None else setups
    rows = [(workload, [cell(setup, workload) for setup in setups]) for workload in summary.workloads]
    return table(caption, [str(setup) for setup in setups], rows)


def marked(value, must, aim):
    if value > must:
        return f"**{value:.2f}** (missed)"
    return f"{value:.2f} ({'aim' if value <= aim else 'must'})"


def against_floor(summary, workload):
    """Return the cells of one workload in the table of goals."""
    floor, *ours = (summary.seconds(setup, workload) for setup in (FLOOR, ONE, TWO))
    goal = WORKLOADS[workload].goal
    if not (goal and floor and any(ours)):
        return []
    ratios = [marked(seconds / floor, must, aim) if seconds else "" for seconds, must, aim in zip(ours, *goal)]
    peak = max(summary.peak_mib(setup, workload) or 0 for setup in (ONE, TWO))
    return [
        f"{summary.rows_out(workload):,}",
        *map(figure, [floor, *ours]),
        *ratios,
        *(f"{one} / {two}" for one, two in goal),
        f"{peak:.0f}" if peak < PEAK_MIB else f"**{peak:.0f}** (missed)",
    ]


def goals(summary):
    header = [
        "Rows out", "Floor, s", "1 thread, s", "2 threads, s", "1 thread over floor", "2 threads over floor",
        "Must", "Aim", "Peak MiB",
    ]
    rows = [(workload, against_floor(summary, workload)) for workload in summary.workloads]
    return table("streamdsl against the floor, with the best goal that each ratio meets:", header, rows)


def peers(summary):
    def cell(setup, workload):
        seconds = summary.seconds(setup, workload)
        lead = ratio(seconds, summary.seconds(TWO, workload))
        return lead and f"{figure(seconds)} s, {lead}"

    caption = "Other engines: their time, and that over streamdsl's on 2 threads:"
    return by_setup(caption, summary, cell, [setup for setup in summary.setups if setup.is_peer])


def one_size(summary):
    def spread(setup, workload):
        times = [run.seconds for run in summary.of(setup, workload)]
        return f"{figure(min(times))} to {figure(max(times))} ({len(times)})" if times else ""

    seeds = ", ".join(map(str, sorted({run.seed for run in summary.runs})))
    return [
        f"## {summary.rows:,} rows, seed {seeds}",
        goals(summary),
        peers(summary),
        by_setup("Median seconds of the job:", summary, lambda *of: figure(summary.seconds(*of))),
        by_setup("Peak MiB, the highest of any run:", summary, lambda *of: figure(summary.peak_mib(*of))),
        by_setup("Median CPU seconds of the process:", summary, lambda *of: figure(summary.cpu(*of))),
        by_setup("Least and most seconds (runs):", summary, spread),
    ]


def growth(small, large):
    def cell(*of):
        time = ratio(large.seconds(*of), small.seconds(*of))
        return time and f"{time}, {ratio(large.peak_mib(*of), small.peak_mib(*of))}"

    caption = f"## From {small.rows:,} to {large.rows:,} rows\n\nGrowth of time, and of peak memory:"
    return by_setup(caption, large, cell)


def markdown(summaries):
    parts = [part for summary in summaries for part in one_size(summary)]
    parts += [growth(small, large) for small, large in zip(summaries, summaries[1:])]
    return "\n\n".join(filter(None, parts))
