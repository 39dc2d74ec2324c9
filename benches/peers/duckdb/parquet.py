"""parquet.py LIBRARY_DIR JOB INPUT OUTPUT: DuckDB's side of `benches/lake`, on two threads."""

import sys
import time

library, job, source, target = sys.argv[1:]
sys.path.insert(0, library)
import duckdb  # type: ignore[import-not-found,unused-ignore]

JOBS = {
    "convert": """COPY (FROM read_csv($source, header = false,
                      columns = {id: 'VARCHAR', millis: 'BIGINT', temperature: 'DOUBLE'})) TO $target""",
    "sensor_stats": """SELECT count(*), sum(n), sum(low), sum(high), sum(total) FROM (
                           SELECT id, millis // 60000, count(*) AS n, min(temperature) AS low,
                                  max(temperature) AS high, sum(temperature) AS total
                           FROM read_parquet($source) GROUP BY ALL)""",
    "to_lake": """COPY (SELECT "user", item, category, behavior, epoch_ms(seconds * 1000) AS time,
                               strftime(time, '%Y-%m-%dT%H') AS hour
                        FROM read_csv($source, header = false, auto_detect = false, columns = {
                            user: 'UBIGINT', item: 'UBIGINT', category: 'UINTEGER', behavior: 'VARCHAR',
                            seconds: 'BIGINT'}))
                  TO $target (FORMAT parquet, PARTITION_BY hour)""",
}

db = duckdb.connect(config={"threads": 2, "preserve_insertion_order": job == "convert"})
db.execute("SET enable_progress_bar = false")
query = JOBS[job].replace("$target", "'" + target.replace("'", "''") + "'")
started = time.monotonic()
db.execute(query, {"source": source}).fetchall()
print(f"seconds={time.monotonic() - started:.3f}")
