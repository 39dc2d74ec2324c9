"""The workloads, and which engines run them."""

from typing import NamedTuple


class Input(NamedTuple):
    file: str
    # The generator's name for it. `generate` knows the core workloads, `everyday-generate` the others.
    workload: str
    # The input that `everyday-generate` rewrites to make it.
    source: object = None


BEHAVIOR = Input("behavior.csv", "hot_items")
SENSORS = Input("sensors.csv", "sensor_stats")


class Goal(NamedTuple):
    """The most time that streamdsl may take, over the floor's, on 1 and on 2 threads."""

    must: tuple
    aim: tuple


HOT_ITEMS_GOAL = Goal(must=(2.0, 1.2), aim=(1.3, 0.7))
EVERYDAY_GOAL = Goal(must=(2.5, 1.5), aim=(1.5, 0.8))
CORE_GOAL = Goal(must=(1.5, 1.0), aim=(1.1, 0.6))
# The most memory that a workload with a goal may take.
PEAK_MIB = 150


class Workload(NamedTuple):
    input: Input
    goal: object
    # Its input has this many times the rows that are asked for.
    scale: float = 1


# These write a file. Tables follow this order.
EVERYDAY = {
    "hot_items_file": Workload(BEHAVIOR, HOT_ITEMS_GOAL),
    "hot_items_late": Workload(Input("behavior_late.csv", "hot_items_late", BEHAVIOR), HOT_ITEMS_GOAL),
    "sensor_iso": Workload(Input("sensors_iso.csv", "sensor_iso", SENSORS), EVERYDAY_GOAL),
    "sensor_json": Workload(Input("sensors_json.jsonl", "sensor_json", SENSORS), EVERYDAY_GOAL, scale=0.5),
    "timers": Workload(BEHAVIOR, EVERYDAY_GOAL),
    "view_buy_join": Workload(BEHAVIOR, EVERYDAY_GOAL),
    "funnel": Workload(BEHAVIOR, None),
    "recent_items": Workload(BEHAVIOR, None),
    "revenue": Workload(Input("shop.csv", "revenue"), None, scale=0.5),
    "big_state": Workload(Input("payments.csv", "big_state"), None, scale=4),
}
# These end in a checksum.
CORE = {
    "hot_items": Workload(BEHAVIOR, CORE_GOAL),
    "sensor_stats": Workload(SENSORS, CORE_GOAL),
    "top2": Workload(SENSORS, CORE_GOAL),
    "top_speed": Workload(Input("cars.csv", "top_speed"), CORE_GOAL),
    "sessions": Workload(BEHAVIOR, CORE_GOAL),
}
WORKLOADS = EVERYDAY | CORE
# `big_state` takes gigabytes, so it runs only by its own name.
GROUPS = {"everyday": [name for name in EVERYDAY if name != "big_state"], "core": list(CORE)}
# These are measured against peers alone.
WITHOUT_FLOOR = ["funnel", "recent_items", "revenue"]
WINDOWED = ["hot_items", "sensor_stats"]


class Engine(NamedTuple):
    workloads: list
    # The numbers of threads that it runs on unless told.
    threads: tuple = (1,)
    is_default: bool = True


# A name is PROGRAM or PROGRAM-VARIANT. Tables and charts follow this order.
ENGINES = {
    "streamdsl": Engine([*WORKLOADS], (1, 2)),
    "streamdsl-unpinned": Engine([*WORKLOADS], (1, 2), is_default=False),
    "streamdsl-budget": Engine([*EVERYDAY], (2,), is_default=False),
    "floor": Engine([name for name in WORKLOADS if name not in WITHOUT_FLOOR]),
    "floor-split": Engine([*CORE], is_default=False),
    "floor-std-map": Engine(["hot_items"], is_default=False),
    "floor-ring": Engine(["hot_items"], is_default=False),
    "floor-per-window": Engine(["hot_items"], is_default=False),
    "floor-fxhash": Engine(["sensor_stats"], is_default=False),
    "floor-siphash": Engine(["sensor_stats"], is_default=False),
    "floor-monotonic": Engine(["top_speed"], is_default=False),
    "renoir": Engine([*CORE], (1, 2)),
    "timely": Engine(WINDOWED, (2,)),
    "dbsp": Engine(["revenue"], (1, 2), is_default=False),
    "dbsp-large-batch": Engine(["revenue"], (1, 2), is_default=False),
    "duckdb": Engine([*WINDOWED, "hot_items_file", "sensor_iso", "sensor_json"], (2,)),
    "flink": Engine([*CORE, "hot_items_file", "hot_items_late", "timers", "view_buy_join", "funnel", "recent_items", "big_state"], (2,)),
    "flink-fused": Engine(["hot_items", "sensor_stats", "top_speed", "sessions"]),
    "flink-sql": Engine(["hot_items", "revenue"], (2,)),
    "flink-mini-batch": Engine(["revenue"], (2,)),
    "flink-rocksdb": Engine(["big_state"], (2,), is_default=False),
}


class Setup(NamedTuple):
    """An engine on a number of threads."""

    engine: str
    threads: int

    @property
    def program(self):
        return self.engine.partition("-")[0]

    @property
    def variant(self):
        return self.engine.partition("-")[2]

    @property
    def is_peer(self):
        return self.program not in ("streamdsl", "floor")

    def rank(self):
        return list(ENGINES).index(self.engine), self.threads

    def __str__(self):
        return f"{self.engine}, {self.threads}"


def setups(name, threads=None):
    """Return the engine on `threads`, or on each of its usual numbers."""
    if name not in ENGINES:
        raise ValueError(f"no engine is called {name}")
    if threads not in (None, 1) and (name.startswith("floor") or name == "flink-fused"):
        raise ValueError(f"{name} is single-threaded")
    return [Setup(name, n) for n in ([threads] if threads else ENGINES[name].threads)]
