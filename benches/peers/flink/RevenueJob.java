import java.io.IOException;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.connector.source.SourceOutput;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** {@code RevenueJob FILE PARALLELISM OUTPUT [BATCH]}. With BATCH, mini-batches have up to so many changes. */
public final class RevenueJob {
    /** A line of either table. Only a customer has a country. */
    private static final TypeInformation<Row> LINE = Types.ROW(Types.LONG, Types.STRING, Types.LONG, Types.LONG);
    private static final TypeInformation<Row> CUSTOMER =
            Types.ROW_NAMED(new String[] {"id", "country"}, Types.LONG, Types.STRING);
    private static final TypeInformation<Row> ORDER =
            Types.ROW_NAMED(new String[] {"id", "customer", "cents"}, Types.LONG, Types.LONG, Types.LONG);

    private static void parse(Fields line, SourceOutput<Row> out) {
        RowKind kind = switch (line.bytes[line.at + 1]) {
            case 'I' -> RowKind.INSERT;
            case 'D' -> RowKind.DELETE;
            default -> line.bytes[line.at] == '+' ? RowKind.UPDATE_AFTER : RowKind.UPDATE_BEFORE;
        };
        line.at += "+I,".length();
        boolean isOrder = line.bytes[line.skip()] == 'o';
        long id = line.integer();
        String country = null;
        if (isOrder) {
            line.skip();
        } else {
            country = line.string();
        }
        out.collect(Row.ofKind(kind, id, country, line.integer(), line.integer()));
    }

    /** Applies upserts to a table in memory, and writes its rows at the end of the input. */
    private record FinalTable(String path) implements Sink<Row> {
        @Override
        public SinkWriter<Row> createWriter(WriterInitContext context) throws IOException {
            SinkWriter<String> file = new LineSink(path).createWriter(context);
            Map<Object, Row> rows = new HashMap<>();
            return new SinkWriter<>() {
                @Override
                public void write(Row row, Context context) {
                    if (row.getKind() == RowKind.DELETE) {
                        rows.remove(row.getField(0));
                    } else {
                        rows.put(row.getField(0), row);
                    }
                }

                @Override
                public void flush(boolean endOfInput) throws IOException, InterruptedException {
                    if (endOfInput) {
                        for (Row row : rows.values()) {
                            file.write(row.getField(0) + "," + row.getField(1) + "," + row.getField(2), null);
                        }
                        file.flush(true);
                    }
                }

                @Override
                public void close() throws Exception {
                    file.close();
                }
            };
        }
    }

    /** The rows stay on the reader's thread until they are sent by key, so that each key's keep their order. */
    private static Table table(
            StreamTableEnvironment tables, DataStream<Row> lines, TypeInformation<Row> type, FlatMapFunction<Row, Row> pick) {
        DataStream<Row> rows = lines.flatMap(pick, type).setParallelism(1);
        return tables.fromChangelogStream(rows, Schema.newBuilder().primaryKey("id").build(), ChangelogMode.all());
    }

    private static Map<String, String> miniBatches(String size) {
        return Map.of(
                "table.exec.mini-batch.enabled", "true",
                "table.exec.mini-batch.allow-latency", "1 s",
                "table.exec.mini-batch.size", size);
    }

    public static void main(String[] args) throws Exception {
        StreamExecutionEnvironment env =
                LocalCluster.create(Integer.parseInt(args[1]), args.length > 3 ? miniBatches(args[3]) : Map.of());
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        DataStream<Row> lines = env
                .fromSource(new CsvSource<>(args[0], RevenueJob::parse), WatermarkStrategy.noWatermarks(), "csv", LINE)
                .setParallelism(1);
        tables.createTemporaryView("customers", table(tables, lines, CUSTOMER, (line, out) -> {
            if (line.getField(1) != null) {
                out.collect(Row.ofKind(line.getKind(), line.getField(0), line.getField(1)));
            }
        }));
        tables.createTemporaryView("orders", table(tables, lines, ORDER, (line, out) -> {
            if (line.getField(1) == null) {
                out.collect(Row.ofKind(line.getKind(), line.getField(0), line.getField(2), line.getField(3)));
            }
        }));
        Table revenue = tables.sqlQuery("""
                SELECT country, COUNT(*), SUM(cents)
                FROM orders JOIN customers ON orders.customer = customers.id
                GROUP BY country""");
        tables.toChangelogStream(revenue, Schema.derived(), ChangelogMode.upsert()).sinkTo(new FinalTable(args[2]));
        env.execute();
        System.out.printf(Locale.ROOT, "seconds=%.3f%n", (LineSink.FINISHED.get() - CsvSource.STARTED.get()) / 1e9);
        System.exit(0);
    }
}
