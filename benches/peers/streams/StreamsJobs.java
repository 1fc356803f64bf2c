import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.WindowStore;

/**
 * The jobs in Kafka Streams' DSL, with cached stores in memory, no changelogs, and counts combined
 * beforehand.
 */
final class StreamsJobs {
  private static final Duration WINDOW = Duration.ofMillis(Trial.WINDOW_MILLIS);
  private static final Duration SLIDE = Duration.ofMillis(Trial.SLIDE_MILLIS);
  private static final Duration GRACE = Duration.ofMillis(Trial.MAX_DELAY_MILLIS);
  private static final Grouped<Long, Json.Row> BY_KEY = Grouped.with(Serdes.Long(), RowSerdes.ROW);

  final StreamsBuilder builder;
  private final Trial trial;

  StreamsJobs(Trial trial, TopologyConfig settings) {
    this.builder = new StreamsBuilder(settings);
    this.trial = trial;
    KStream<?, String> results =
        switch (trial.job()) {
          case "word-count", "log-counts" -> counts();
          case "tpch-q3" -> q3();
          case "nexmark-q0" -> rows("bid").mapValues(Json::bid);
          case "nexmark-q5" -> q5();
          case "nexmark-q7" ->
              highest(
                      rows("bid").process(() -> new Leaders()),
                      TimeWindows.ofSizeAndGrace(WINDOW, GRACE))
                  .mapValues(Json::bid);
          default -> q8();
        };
    // With the time of an event, the broker might delete a result as too old.
    results
        .process(() -> new Restamp<>())
        .to(trial.output(), Produced.with(Serdes.String(), Serdes.String()));
  }

  private KStream<byte[], byte[]> records(String spout) {
    return builder.stream(
        trial.input(spout), Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()));
  }

  /** Keyed, and stamped with their own times. */
  private KStream<Long, Json.Row> rows(String spout) {
    return records(spout)
        .process(
            () ->
                new ContextualProcessor<byte[], byte[], Long, Json.Row>() {
                  @Override
                  public void process(Record<byte[], byte[]> record) {
                    Json.Row row = Json.read(trial.job(), spout, record.value());
                    if (row != null) {
                      context()
                          .forward(
                              new Record<>(
                                  row.key,
                                  row,
                                  trial.job().equals("tpch-q3") ? record.timestamp() : row.time));
                    }
                  }
                });
  }

  private static KStream<Long, Json.Row> shuffled(KStream<Long, Json.Row> rows) {
    return rows.repartition(Repartitioned.with(Serdes.Long(), RowSerdes.ROW));
  }

  private static Materialized<Long, Json.Row, KeyValueStore<Bytes, byte[]>> table() {
    return Materialized.<Long, Json.Row, KeyValueStore<Bytes, byte[]>>with(
            Serdes.Long(), RowSerdes.ROW)
        .withLoggingDisabled();
  }

  private static Materialized<Long, Json.Row, WindowStore<Bytes, byte[]>> windows() {
    return Materialized.<Long, Json.Row, WindowStore<Bytes, byte[]>>with(
            Serdes.Long(), RowSerdes.ROW)
        .withLoggingDisabled();
  }

  private static Json.Row sum(Json.Row one, Json.Row other) {
    return Json.row(one.key, one.other, one.amount + other.amount, one.time);
  }

  private KStream<String, String> counts() {
    var store =
        Materialized.<String, Long, KeyValueStore<Bytes, byte[]>>with(
            Serdes.String(), Serdes.Long());
    return records(trial.spouts().get(0))
        .process(() -> new CombineKeys())
        .repartition(Repartitioned.with(Serdes.String(), Serdes.Long()))
        .groupByKey()
        .reduce(Long::sum, store.withLoggingDisabled())
        .toStream()
        .mapValues((key, count) -> Json.count(trial.job(), key, count));
  }

  private KStream<Long, String> q3() {
    KTable<Long, Json.Row> customers = shuffled(rows("customer")).toTable(table());
    var lists =
        Materialized.<Long, List<Json.Row>, KeyValueStore<Bytes, byte[]>>with(
            Serdes.Long(), RowSerdes.ROWS);
    KStream<Long, Json.Row> orders =
        shuffled(rows("orders"))
            .groupByKey(BY_KEY)
            .aggregate(
                ArrayList::new,
                (key, order, all) -> {
                  all.add(order);
                  return all;
                },
                lists.withLoggingDisabled())
            .join(customers, (all, customer) -> all)
            .toStream()
            .flatMap(
                (key, all) ->
                    all.stream()
                        .map(
                            order ->
                                KeyValue.pair(
                                    order.other,
                                    Json.row(order.other, order.amount, 0, order.time)))
                        .toList());
    KStream<Long, Json.Row> revenues =
        shuffled(rows("lineitem"))
            .groupByKey(BY_KEY)
            .reduce(StreamsJobs::sum, table())
            .join(shuffled(orders).toTable(table()), (items, order) -> sum(order, items))
            .toStream();
    List<Json.Row> best = new ArrayList<>();
    return shuffled(revenues.selectKey((key, order) -> 0L))
        .flatMapValues(
            order -> {
              List<String> changes = new ArrayList<>();
              Steps.rank(best, order, changes::add);
              return changes;
            });
  }

  private KStream<?, String> q5() {
    KStream<Long, Json.Row> counts =
        shuffled(rows("bid").process(() -> new CombinePanes()))
            .groupByKey(BY_KEY)
            .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, Duration.ZERO).advanceBy(SLIDE))
            .emitStrategy(EmitStrategy.onWindowClose())
            .reduce(StreamsJobs::sum, windows())
            .toStream()
            .process(
                () ->
                    new ContextualProcessor<Windowed<Long>, Json.Row, Long, Json.Row>() {
                      @Override
                      public void process(Record<Windowed<Long>, Json.Row> record) {
                        long end = record.key().window().end();
                        context()
                            .forward(
                                new Record<>(
                                    0L,
                                    Json.row(record.key().key(), 0, record.value().amount, end),
                                    end - 1));
                      }
                    })
            .process(() -> new Leaders());
    return highest(counts, TimeWindows.ofSizeAndGrace(SLIDE, Duration.ZERO))
        .mapValues(row -> Json.hotAuction(row.time, row.key, row.amount));
  }

  private static KStream<Windowed<Long>, Json.Row> highest(
      KStream<Long, Json.Row> rows, TimeWindows windows) {
    var store =
        Materialized.<Long, List<Json.Row>, WindowStore<Bytes, byte[]>>with(
            Serdes.Long(), RowSerdes.ROWS);
    return shuffled(rows)
        .groupByKey(BY_KEY)
        .windowedBy(windows)
        .emitStrategy(EmitStrategy.onWindowClose())
        .aggregate(
            ArrayList::new,
            (key, row, highest) -> Steps.keepHighest(highest, row),
            store.withLoggingDisabled())
        .toStream()
        .flatMapValues(highest -> highest);
  }

  private KStream<?, String> q8() {
    // A person has a name, and an auction stands for its seller. One task orders the two by their
    // topics' timestamps.
    return shuffled(rows("person").merge(rows("auction")))
        .groupByKey(BY_KEY)
        .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, GRACE))
        .emitStrategy(EmitStrategy.onWindowClose())
        .reduce(Steps::meet, windows())
        .toStream()
        .filter((window, row) -> row.other == 1)
        .mapValues((window, row) -> Json.newcomer(row.key, row.text, window.window().start()));
  }

  private static final class Restamp<K> extends ContextualProcessor<K, String, String, String> {
    @Override
    public void process(Record<K, String> record) {
      context()
          .forward(
              new Record<String, String>(null, record.value(), context().currentSystemTimeMs()));
    }
  }

  /** Counts keys, and lets go of them at the emit interval. */
  private final class CombineKeys extends ContextualProcessor<byte[], byte[], String, Long> {
    private final Map<String, long[]> counts = new HashMap<>();

    @Override
    public void init(ProcessorContext<String, Long> context) {
      context.schedule(
          Duration.ofMillis(Trial.EMIT_MILLIS),
          PunctuationType.WALL_CLOCK_TIME,
          now -> {
            counts.forEach((key, count) -> context.forward(new Record<>(key, count[0], now)));
            counts.clear();
          });
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
      Steps.keys(
          trial.job(),
          record.value(),
          key -> counts.computeIfAbsent(key, absent -> new long[1])[0]++);
    }
  }

  /** Counts each auction's bids in each slide, and lets go of them in the order of time. */
  private static final class CombinePanes
      extends ContextualProcessor<Long, Json.Row, Long, Json.Row> {
    private final java.util.TreeMap<Long, Map<Long, long[]>> panes = new java.util.TreeMap<>();

    @Override
    public void process(Record<Long, Json.Row> record) {
      Json.Row bid = record.value();
      var counts =
          panes.computeIfAbsent(
              bid.time - bid.time % Trial.SLIDE_MILLIS, absent -> new HashMap<>());
      counts.computeIfAbsent(bid.key, absent -> new long[1])[0]++;
      while (panes.firstKey() + Trial.SLIDE_MILLIS + Trial.MAX_DELAY_MILLIS <= bid.time) {
        long start = panes.firstKey();
        panes
            .remove(start)
            .forEach(
                (auction, count) ->
                    context()
                        .forward(
                            new Record<>(auction, Json.row(auction, 0, count[0], start), start)));
      }
    }
  }

  /** Passes on, under one key, only the rows that are the highest so far of their slide. */
  private static final class Leaders extends ContextualProcessor<Long, Json.Row, Long, Json.Row> {
    private final Map<Long, Long> highest = new HashMap<>();

    @Override
    public void process(Record<Long, Json.Row> record) {
      if (highest.merge(record.timestamp() / Trial.SLIDE_MILLIS, record.value().amount, Math::max)
          == record.value().amount) {
        context().forward(record.withKey(0L));
      }
    }
  }
}
