import java.time.Duration;
import java.util.List;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.util.Collector;

/** The jobs in Flink's DataStream API, with counts combined before the shuffle. */
public final class FlinkDataStream {
  private static final Duration WINDOW = Duration.ofMillis(Trial.WINDOW_MILLIS);
  private static final Duration SLIDE = Duration.ofMillis(Trial.SLIDE_MILLIS);

  private final StreamExecutionEnvironment environment = FlinkJobs.environment();
  private final Trial trial;

  private FlinkDataStream(Trial trial) {
    this.trial = trial;
  }

  public static void main(String[] arguments) throws Exception {
    Trial.runAll(arguments, trial -> new FlinkDataStream(trial).run());
  }

  private void run() throws Exception {
    DataStream<String> results =
        switch (trial.job()) {
          case "word-count", "log-counts" -> counts();
          case "tpch-q3" -> q3();
          case "nexmark-q0" -> rows("bid").map(Json::bid);
          case "nexmark-q5" -> q5();
          case "nexmark-q7" ->
              timed("bid")
                  .windowAll(TumblingEventTimeWindows.of(WINDOW))
                  .aggregate(new FlinkOperators.Highest(), FlinkOperators.ROWS, FlinkOperators.ROWS)
                  .flatMap(
                      (List<Json.Row> bids, Collector<String> out) ->
                          bids.forEach(bid -> out.collect(Json.bid(bid))),
                      Types.STRING);
          default -> q8();
        };
    results.sinkTo(trial.isOnKafka() ? topic() : FlinkJobs.file(trial.output()));
    environment.execute();
  }

  private Sink<String> topic() {
    var values =
        KafkaRecordSerializationSchema.builder()
            .setTopic(trial.output())
            .setValueSerializationSchema(new SimpleStringSchema());
    return KafkaSink.<String>builder()
        .setBootstrapServers(trial.brokers())
        .setProperty("batch.size", "262144")
        .setProperty("linger.ms", "5")
        .setRecordSerializer(values.build())
        .build();
  }

  private DataStream<String> lines(String spout) {
    Source<String, ?, ?> source;
    if (trial.isOnKafka()) {
      var kafka =
          KafkaSource.<String>builder()
              .setBootstrapServers(trial.brokers())
              .setTopics(trial.input(spout))
              .setProperty("max.poll.records", "10000")
              .setValueOnlyDeserializer(new SimpleStringSchema());
      source = (trial.isLive() ? kafka : kafka.setBounded(OffsetsInitializer.latest())).build();
    } else {
      source =
          FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(trial.input(spout)))
              .build();
    }
    return environment.fromSource(source, WatermarkStrategy.noWatermarks(), spout);
  }

  private DataStream<Json.Row> rows(String spout) {
    String job = trial.job();
    return lines(spout)
        .flatMap(
            (String line, Collector<Json.Row> out) -> {
              Json.Row row = Json.read(job, spout, line);
              if (row != null) {
                out.collect(row);
              }
            },
            FlinkOperators.ROW);
  }

  private DataStream<Json.Row> timed(String spout) {
    var strategy =
        WatermarkStrategy.<Json.Row>forBoundedOutOfOrderness(
            Duration.ofMillis(Trial.MAX_DELAY_MILLIS));
    return rows(spout)
        .assignTimestampsAndWatermarks(strategy.withTimestampAssigner((row, earlier) -> row.time));
  }

  private static KeySelector<Json.Row, Long> byKey() {
    return row -> row.key;
  }

  private static Json.Row sum(Json.Row one, Json.Row other) {
    return Json.row(one.key, one.other, one.amount + other.amount, one.time);
  }

  private DataStream<String> counts() {
    String job = trial.job();
    return lines(trial.spouts().get(0))
        .transform("combine", FlinkOperators.ROW, new FlinkOperators.CombineKeys(job))
        .keyBy(row -> row.text, Types.STRING)
        .reduce(
            (one, other) -> {
              Json.Row total = sum(one, other);
              total.text = one.text;
              return total;
            })
        .map(row -> Json.count(job, row.text, row.amount));
  }

  private DataStream<String> q3() {
    DataStream<Json.Row> orders =
        rows("customer")
            .keyBy(byKey(), Types.LONG)
            .connect(rows("orders").keyBy(byKey(), Types.LONG))
            .process(new FlinkOperators.Join(false), FlinkOperators.ROW);
    return orders
        .keyBy(byKey(), Types.LONG)
        .connect(rows("lineitem").keyBy(byKey(), Types.LONG))
        .process(new FlinkOperators.Join(true), FlinkOperators.ROW)
        .keyBy(row -> true, Types.BOOLEAN)
        .process(new FlinkOperators.TopTen(), Types.STRING);
  }

  private DataStream<String> q5() {
    return timed("bid")
        .transform("combine", FlinkOperators.ROW, new FlinkOperators.CombinePanes())
        .keyBy(byKey(), Types.LONG)
        .window(SlidingEventTimeWindows.of(WINDOW, SLIDE))
        .reduce(
            FlinkDataStream::sum,
            (key, window, total, out) ->
                out.collect(Json.row(key, 0, total.iterator().next().amount, window.getEnd())),
            FlinkOperators.ROW)
        .windowAll(TumblingEventTimeWindows.of(SLIDE))
        .aggregate(new FlinkOperators.Highest(), FlinkOperators.ROWS, FlinkOperators.ROWS)
        .flatMap(
            (List<Json.Row> hot, Collector<String> out) ->
                hot.forEach(row -> out.collect(Json.hotAuction(row.time, row.key, row.amount))),
            Types.STRING);
  }

  private DataStream<String> q8() {
    return timed("person")
        .union(timed("auction"))
        .keyBy(byKey(), Types.LONG)
        .window(TumblingEventTimeWindows.of(WINDOW))
        .reduce(Steps::meet)
        .filter(row -> row.other == 1)
        .map(row -> Json.newcomer(row.key, row.text, row.time - row.time % Trial.WINDOW_MILLIS));
  }
}
