import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** The jobs in Flink SQL, with mini-batches and two-phase aggregation. */
public final class FlinkSql {
  private static final String TIME =
      "date_time TIMESTAMP_LTZ(3), WATERMARK FOR date_time AS date_time - INTERVAL '4' SECOND";
  private static final Map<String, String> COLUMNS =
      Map.of(
          "sentences",
          "line STRING",
          "logs",
          "severity STRING, code BIGINT",
          "customer",
          "c_custkey BIGINT, c_mktsegment STRING",
          "orders",
          "o_orderkey BIGINT, o_custkey BIGINT, o_orderdate DATE, o_shippriority INT",
          "lineitem",
          "l_orderkey BIGINT, l_extendedprice DECIMAL(15, 2), "
              + "l_discount DECIMAL(15, 2), l_shipdate DATE",
          "bid",
          "auction BIGINT, bidder BIGINT, price BIGINT, extra STRING, " + TIME,
          "person",
          "id BIGINT, name STRING, " + TIME,
          "auction",
          "seller BIGINT, " + TIME);

  /** {@code key} is empty for results that are never updated. */
  private record Query(String columns, String key, String sql) {}

  private FlinkSql() {}

  public static void main(String[] arguments) throws Exception {
    Trial.runAll(arguments, FlinkSql::run);
  }

  private static String tumbling(String table) {
    return "TABLE(TUMBLE(TABLE " + table + ", DESCRIPTOR(date_time), INTERVAL '10' SECOND))";
  }

  private static Query query(String job) {
    String bid =
        "auction BIGINT, bidder BIGINT, price BIGINT, date_time TIMESTAMP_LTZ(3), extra STRING";
    String sameWindow = " a.window_start = b.window_start AND a.window_end = b.window_end";
    return switch (job) {
      case "word-count" ->
          new Query(
              "word STRING, `count` BIGINT",
              "word",
              "SELECT word, count(*) FROM sentences CROSS JOIN UNNEST(SPLIT(line, ' ')) AS words(word) GROUP BY word");
      case "log-counts" ->
          new Query(
              "severity STRING, code BIGINT, `count` BIGINT",
              "severity, code",
              "SELECT severity, code, count(*) FROM logs WHERE severity IN ('error', 'warning')"
                  + " GROUP BY severity, code");
      case "tpch-q3" ->
          new Query(
              "l_orderkey BIGINT, revenue DECIMAL(38, 4), o_orderdate DATE, o_shippriority INT",
              "l_orderkey, o_orderdate, o_shippriority",
              """
          SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
          FROM customer JOIN orders ON c_custkey = o_custkey JOIN lineitem ON l_orderkey = o_orderkey
          WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15'
                AND l_shipdate > DATE '1995-03-15'
          GROUP BY l_orderkey, o_orderdate, o_shippriority ORDER BY revenue DESC, o_orderdate LIMIT 10""");
      case "nexmark-q0" ->
          new Query(bid, "", "SELECT auction, bidder, price, date_time, extra FROM bid");
      case "nexmark-q5" ->
          new Query(
              "window_start TIMESTAMP(3), window_end TIMESTAMP(3), auction BIGINT, num BIGINT",
              "",
              """
          WITH a AS (
            SELECT window_start, window_end, auction, count(*) AS num
            FROM TABLE(HOP(TABLE bid, DESCRIPTOR(date_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
            GROUP BY window_start, window_end, auction
          ), b AS (SELECT window_start, window_end, max(num) AS most FROM a GROUP BY window_start, window_end)
          SELECT a.window_start, a.window_end, auction, num FROM a JOIN b ON num = most AND"""
                  + sameWindow);
      case "nexmark-q7" ->
          new Query(
              bid,
              "",
              "SELECT auction, bidder, price, date_time, extra FROM (SELECT * FROM "
                  + tumbling("bid")
                  + ") AS a JOIN "
                  + "(SELECT window_start, window_end, max(price) AS most FROM "
                  + tumbling("bid")
                  + " GROUP BY window_start, window_end) AS b ON price = most AND"
                  + sameWindow);
      default ->
          new Query(
              "id BIGINT, name STRING, window_start TIMESTAMP(3)",
              "",
              "SELECT id, name, a.window_start FROM (SELECT id, name, window_start, window_end FROM "
                  + tumbling("person")
                  + " GROUP BY id, name, window_start, window_end) AS a"
                  + " JOIN (SELECT seller, window_start, window_end FROM "
                  + tumbling("auction")
                  + " GROUP BY seller, window_start, window_end) AS b ON id = seller AND"
                  + sameWindow);
    };
  }

  private static String format(String key) {
    return "'%1$sformat' = 'json', '%1$sjson.timestamp-format.standard' = 'ISO-8601'"
        .formatted(key);
  }

  private static String place(Trial trial, String kafkaConnector, String name) {
    return trial.isOnKafka()
        ? "'connector' = '%s', 'properties.bootstrap.servers' = '%s', 'topic' = '%s', "
            .formatted(kafkaConnector, trial.brokers(), name)
        : "'connector' = 'filesystem', 'path' = '" + name + "', ";
  }

  private static void run(Trial trial) throws Exception {
    var environment = FlinkJobs.environment();
    var tables = StreamTableEnvironment.create(environment);
    Query query = query(trial.job());
    // Mini-batches would only delay the watermarks of windows, which combine without them.
    tables
        .getConfig()
        .set("table.local-time-zone", "UTC")
        .set("table.exec.mini-batch.enabled", String.valueOf(!query.key().isEmpty()))
        .set("table.exec.mini-batch.allow-latency", Trial.EMIT_MILLIS + " ms")
        .set("table.exec.mini-batch.size", "1000000")
        .set("table.exec.sink.upsert-materialize", "NONE")
        .set("table.optimizer.agg-phase-strategy", "TWO_PHASE");
    for (String spout : trial.spouts()) {
      String scan =
          "'scan.startup.mode' = 'earliest-offset', 'properties.max.poll.records' = '10000', "
              + (trial.isLive() ? "" : "'scan.bounded.mode' = 'latest-offset', ");
      tables.executeSql(
          "CREATE TABLE "
              + spout
              + " ("
              + COLUMNS.get(spout)
              + ") WITH ("
              + place(trial, "kafka", trial.input(spout))
              + (trial.isOnKafka() ? scan : "")
              + (spout.equals("sentences") ? "'format' = 'raw'" : format(""))
              + ")");
    }
    Table result = tables.sqlQuery(query.sql());
    if (!query.key().isEmpty() && !trial.isOnKafka()) {
      String job = trial.job();
      tables
          .toChangelogStream(
              result,
              Schema.newBuilder().build(),
              job.equals("tpch-q3") ? ChangelogMode.all() : ChangelogMode.upsert())
          .map(row -> line(job, row), Types.STRING)
          .sinkTo(FlinkJobs.file(trial.output()));
      environment.execute();
      return;
    }
    String batching =
        trial.isOnKafka()
            ? "'properties.batch.size' = '262144', 'properties.linger.ms' = '5', "
            : "";
    tables.executeSql(
        query.key().isEmpty()
            ? "CREATE TABLE results ("
                + query.columns()
                + ") WITH ("
                + place(trial, "kafka", trial.output())
                + batching
                + format("")
                + ")"
            : "CREATE TABLE results ("
                + query.columns()
                + ", PRIMARY KEY ("
                + query.key()
                + ") NOT ENFORCED) WITH ("
                + place(trial, "upsert-kafka", trial.output())
                + batching
                + format("key.")
                + ", "
                + format("value.")
                + ")");
    result.executeInsert("results").await();
  }

  private static String line(String job, Row row) {
    return switch (job) {
      case "word-count" -> Json.count(job, row.getFieldAs(0), row.getFieldAs(1));
      case "log-counts" ->
          Json.count(job, row.getField(0) + " " + row.getField(1), row.getFieldAs(2));
      default -> {
        long revenue = row.<BigDecimal>getFieldAs(1).movePointRight(4).longValue();
        var order =
            Json.row(
                row.getFieldAs(0),
                row.<Integer>getFieldAs(3),
                revenue,
                row.<LocalDate>getFieldAs(2).toEpochDay());
        yield Json.ranked(
            order, row.getKind() == RowKind.DELETE || row.getKind() == RowKind.UPDATE_BEFORE);
      }
    };
  }
}
