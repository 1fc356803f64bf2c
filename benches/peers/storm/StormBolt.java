import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** The bolt that keeps a job's state, or the one that writes its lines. */
@SuppressWarnings("serial")
final class StormBolt extends BaseRichBolt {
  enum Kind {
    KEYED,
    LAST
  }

  private final Trial trial;
  private final Kind kind;
  private transient Consumer<Tuple> step;
  private boolean hasEnded;

  StormBolt(Trial trial, Kind kind) {
    this.trial = trial;
    this.kind = kind;
  }

  @Override
  public void declareOutputFields(OutputFieldsDeclarer declarer) {
    declarer.declare(new Fields("line"));
  }

  @Override
  public void prepare(Map<String, Object> settings, TopologyContext context, OutputCollector out) {
    if (kind == Kind.KEYED) {
      var state = new StormState(trial, line -> out.emit(new Values(line)));
      step =
          tuple ->
              state.take(
                  tuple.getSourceComponent(), tuple.getValue(0), (Json.Row) tuple.getValue(1));
    } else if (trial.isOnKafka()) {
      Map<String, Object> own =
          Map.of("bootstrap.servers", trial.brokers(), "batch.size", 1 << 18, "linger.ms", 5);
      var producer = new KafkaProducer<>(own, new StringSerializer(), new StringSerializer());
      step =
          tuple ->
              write(
                  tuple,
                  () -> producer.send(new ProducerRecord<>(trial.output(), tuple.getString(0))),
                  producer::close);
    } else {
      Writer[] file = new Writer[1];
      attempt(() -> file[0] = Files.newBufferedWriter(Path.of(trial.output())));
      step =
          tuple ->
              write(tuple, () -> file[0].append(tuple.getString(0)).append('\n'), file[0]::close);
    }
  }

  @Override
  public void execute(Tuple tuple) {
    step.accept(tuple);
  }

  private interface Action {
    void run() throws IOException;
  }

  private void write(Tuple tuple, Action write, Action close) {
    if (tuple.getValue(0) != null) {
      attempt(write);
    } else if (!hasEnded) {
      hasEnded = true;
      attempt(close);
      Storm.ended.countDown();
    }
  }

  private static void attempt(Action action) {
    try {
      action.run();
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
