import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/** The DataStream jobs' own operators. */
@SuppressWarnings("serial")
final class FlinkOperators {
  static final TypeInformation<Json.Row> ROW = Types.POJO(Json.Row.class);
  static final TypeInformation<List<Json.Row>> ROWS = Types.LIST(ROW);

  private FlinkOperators() {}

  /** Counts keys, and lets go of them at the emit interval. */
  static final class CombineKeys extends AbstractStreamOperator<Json.Row>
      implements OneInputStreamOperator<String, Json.Row> {
    private final Map<String, long[]> counts = new HashMap<>();
    private final String job;

    CombineKeys(String job) {
      this.job = job;
    }

    @Override
    public void open() {
      getProcessingTimeService()
          .scheduleAtFixedRate(now -> finish(), Trial.EMIT_MILLIS, Trial.EMIT_MILLIS);
    }

    @Override
    public void processElement(StreamRecord<String> record) {
      Steps.keys(
          job, record.getValue(), key -> counts.computeIfAbsent(key, absent -> new long[1])[0]++);
    }

    @Override
    public void finish() {
      counts.forEach(
          (key, count) -> {
            Json.Row row = Json.row(0, 0, count[0], 0);
            row.text = key;
            output.collect(new StreamRecord<>(row));
          });
      counts.clear();
    }
  }

  /**
   * Counts each auction's bids in each slide, and lets go of them before the watermark that ends
   * it.
   */
  static final class CombinePanes extends AbstractStreamOperator<Json.Row>
      implements OneInputStreamOperator<Json.Row, Json.Row> {
    private final TreeMap<Long, Map<Long, long[]>> panes = new TreeMap<>();

    @Override
    public void processElement(StreamRecord<Json.Row> record) {
      Json.Row bid = record.getValue();
      var counts =
          panes.computeIfAbsent(
              bid.time - bid.time % Trial.SLIDE_MILLIS, absent -> new HashMap<>());
      counts.computeIfAbsent(bid.key, absent -> new long[1])[0]++;
    }

    @Override
    public void processWatermark(Watermark watermark) throws Exception {
      while (!panes.isEmpty()
          && panes.firstKey() + Trial.SLIDE_MILLIS - 1 <= watermark.getTimestamp()) {
        long start = panes.firstKey();
        panes
            .remove(start)
            .forEach(
                (auction, count) ->
                    output.collect(
                        new StreamRecord<>(Json.row(auction, 0, count[0], start), start)));
      }
      super.processWatermark(watermark);
    }
  }

  static final class Highest
      implements AggregateFunction<Json.Row, List<Json.Row>, List<Json.Row>> {
    @Override
    public List<Json.Row> createAccumulator() {
      return new ArrayList<>();
    }

    @Override
    public List<Json.Row> add(Json.Row row, List<Json.Row> highest) {
      return Steps.keepHighest(highest, row);
    }

    @Override
    public List<Json.Row> getResult(List<Json.Row> highest) {
      return highest;
    }

    @Override
    public List<Json.Row> merge(List<Json.Row> one, List<Json.Row> other) {
      other.forEach(row -> add(row, one));
      return one;
    }
  }

  /**
   * One parent with its children, which wait only until it comes: a customer's orders, or an
   * order's items.
   */
  static final class Join extends KeyedCoProcessFunction<Long, Json.Row, Json.Row, Json.Row> {
    private final boolean addsUp;
    private transient ValueState<Json.Row> parent;
    private transient ListState<Json.Row> waiting;

    Join(boolean addsUp) {
      this.addsUp = addsUp;
    }

    @Override
    public void open(OpenContext context) {
      parent = getRuntimeContext().getState(new ValueStateDescriptor<>("parent", ROW));
      waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", ROW));
    }

    @Override
    public void processElement1(Json.Row row, Context context, Collector<Json.Row> out)
        throws Exception {
      parent.update(row);
      for (Json.Row child : waiting.get()) {
        processElement2(child, context, out);
      }
      waiting.clear();
    }

    @Override
    public void processElement2(Json.Row child, Context context, Collector<Json.Row> out)
        throws Exception {
      Json.Row known = parent.value();
      if (known == null) {
        waiting.add(child);
      } else if (addsUp) {
        Json.Row order = Json.row(known.key, known.other, known.amount + child.amount, known.time);
        parent.update(order);
        out.collect(order);
      } else {
        out.collect(Json.row(child.other, child.amount, 0, child.time));
      }
    }
  }

  static final class TopTen extends KeyedProcessFunction<Boolean, Json.Row, String> {
    private transient ValueState<List<Json.Row>> state;

    @Override
    public void open(OpenContext context) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("best", ROWS));
    }

    @Override
    public void processElement(Json.Row order, Context context, Collector<String> out)
        throws Exception {
      List<Json.Row> best = state.value() == null ? new ArrayList<>() : state.value();
      if (Steps.rank(best, order, out::collect)) {
        state.update(best);
      }
    }
  }
}
