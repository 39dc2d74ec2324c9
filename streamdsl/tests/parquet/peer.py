"""peer.py check|write FOLDER: reads or writes the rows of `peers.rs` with pyarrow and DuckDB."""

import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

LINE = pa.struct([("weight", pa.float64()), ("sizes", pa.list_(pa.int16()))])
SCHEMA = pa.schema(
    {
        "id": pa.uint64(),
        "name": pa.string(),
        "is_paid": pa.bool_(),
        "time": pa.timestamp("ms", "UTC"),
        "day": pa.date32(),
        "price": pa.decimal128(9, 2),
        "lines": pa.list_(LINE),
        "notes": pa.map_(pa.string(), pa.int32()),
    }
)


def sale(n: int) -> dict[str, Any]:
    return {
        "id": 2**64 - 1 - n,
        "name": f"é{n % 7}" if n % 5 else None,
        "is_paid": n % 3 == 0,
        "time": datetime(2024, 3, 1, tzinfo=UTC) + timedelta(milliseconds=n * 1001),
        "day": date(1969, 12, 1 + n % 31),
        "price": Decimal(n - 150) / 100,
        "lines": [{"weight": at / 4, "sizes": [n] * (at - 1) if at else None} for at in range(n % 4)],
        "notes": [(str(at), n if at else None) for at in range(n % 3)],
    }


ROWS = [sale(n) for n in range(300)]


def check(folder: Path) -> None:
    paths = list(folder.iterdir())
    assert len(paths) == 7
    for path in paths:
        assert pq.read_table(path).select(SCHEMA.names).to_pylist() == ROWS, path
        pattern = str(path / "*/*" if path.is_dir() else path)
        assert pa.table(duckdb.read_parquet(pattern)).select(SCHEMA.names).to_pylist() == ROWS, path
    assert pq.read_table(folder / "lake")["hundred"].to_pylist() == [n // 100 for n in range(300)]

    group = pq.read_metadata(folder / "Zstd.parquet").row_group(0)
    for at, name in enumerate(SCHEMA.names[:6]):
        values = [row[name] for row in ROWS if row[name] is not None]
        column = group.column(at)
        found = (column.statistics.min, column.statistics.max, column.statistics.null_count, column.compression)
        assert found == (min(values), max(values), len(ROWS) - len(values), "ZSTD"), name


def write(folder: Path) -> None:
    table = pa.Table.from_pylist(ROWS, SCHEMA)
    encodings = {
        "id": "DELTA_BINARY_PACKED",
        "name": "DELTA_BYTE_ARRAY",
        "lines.list.element.weight": "BYTE_STREAM_SPLIT",
    }
    options: list[dict[str, Any]] = [{"compression": it} for it in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]]
    options += [
        {"data_page_version": "2.0", "use_dictionary": False, "column_encoding": encodings},
        {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False, "version": "1.0"},
        {"coerce_timestamps": "us", "store_decimal_as_integer": True, "write_page_checksum": True},
        # The dictionaries overflow within a group.
        {"dictionary_pagesize_limit": 8, "data_page_size": 16, "write_batch_size": 3},
    ]
    for number, chosen in enumerate(options):
        pq.write_table(table, folder / f"pyarrow-{number}.parquet", row_group_size=70, **chosen)
    duckdb.sql("SELECT INTERVAL 1 DAY").to_parquet(str(folder / "interval"))
    pq.write_to_dataset(table, folder / "pyarrow-lake", partition_cols=["name", "is_paid"])
    for name, how in {
        "1.parquet": "",
        "2.parquet": ", PARQUET_VERSION V2",
        "lake": ", PARTITION_BY (day, name)",
    }.items():
        duckdb.from_arrow(table).query("sales", f"COPY sales TO '{folder}/duckdb-{name}' (FORMAT parquet{how})")


{"check": check, "write": write}[sys.argv[1]](Path(sys.argv[2]))
