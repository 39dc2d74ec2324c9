"""Types of command-line values."""

import re
from argparse import ArgumentTypeError

from .engines import GROUPS, WORKLOADS, setups


def count(word):
    if not (match := re.fullmatch(r"([0-9]+)([kM]?)", word)):
        raise ArgumentTypeError(f"{word} is not a number such as 5, 100k or 10M")
    return int(match[1]) * {"": 1, "k": 1_000, "M": 1_000_000}[match[2]]


def positive(word):
    if not count(word):
        raise ArgumentTypeError("it must be at least 1")
    return count(word)


def workloads(word):
    """Return the workloads of a group, or the one of that name."""
    if word not in GROUPS and word not in WORKLOADS:
        raise ArgumentTypeError(f"no workload is called {word}")
    return GROUPS.get(word, [word])


def engine(word):
    name, colon, threads = word.partition(":")
    try:
        return setups(name, positive(threads) if colon else None)
    except ValueError as error:
        raise ArgumentTypeError(error) from None
