import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** Reads, decodes and filters, and combines counts, so that as few tuples as possible are sent. */
@SuppressWarnings("serial")
final class StormSpout extends BaseRichSpout {
  private final Trial trial;
  private final String name;
  private final Map<String, long[]> counts = new HashMap<>();
  private transient SpoutOutputCollector out;
  private transient BufferedReader file;
  private transient KafkaConsumer<byte[], byte[]> consumer;
  private long left;
  private long flushedAt;
  private boolean hasEnded;

  StormSpout(Trial trial, String name) {
    this.trial = trial;
    this.name = name;
  }

  @Override
  public void declareOutputFields(OutputFieldsDeclarer declarer) {
    declarer.declare(new Fields("key", "row"));
  }

  @Override
  public void open(
      Map<String, Object> settings, TopologyContext context, SpoutOutputCollector collector) {
    out = collector;
    if (trial.isOnKafka()) {
      Map<String, Object> own =
          Map.of("bootstrap.servers", trial.brokers(), "max.poll.records", 10_000);
      consumer = new KafkaConsumer<>(own, new ByteArrayDeserializer(), new ByteArrayDeserializer());
      var partitions = List.of(new TopicPartition(trial.input(name), 0));
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      left =
          trial.isLive() ? Long.MAX_VALUE : consumer.endOffsets(partitions).get(partitions.get(0));
      return;
    }
    try {
      file = Files.newBufferedReader(Path.of(trial.input(name)));
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  @Override
  public void nextTuple() {
    if (hasEnded) {
      // With no acks nothing is sent again, and an end that goes astray would hang the run.
      out.emit(new Values(0L, null));
      org.apache.storm.utils.Utils.sleep(50);
      return;
    }
    long before = System.currentTimeMillis();
    // It waits after a call that emits nothing, so this goes on until counts are due.
    do {
      hasEnded = trial.isOnKafka() ? !poll() : !readLines();
    } while (!hasEnded
        && !counts.isEmpty()
        && System.currentTimeMillis() < flushedAt + Trial.EMIT_MILLIS);
    counts.forEach((key, count) -> out.emit(new Values(key, Json.row(0, 0, count[0], 0))));
    counts.clear();
    flushedAt = Math.max(before, System.currentTimeMillis());
  }

  private boolean poll() {
    var records = consumer.poll(Duration.ofMillis(5));
    records.forEach(record -> take(record.value()));
    left -= records.count();
    return left > 0;
  }

  private boolean readLines() {
    try {
      for (int count = 0; count < 1000; count++) {
        String line = file.readLine();
        if (line == null) {
          return false;
        }
        take(line);
      }
      return true;
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  private void take(Object record) {
    if (name.equals("sentences") || name.equals("logs")) {
      Steps.keys(
          trial.job(), record, key -> counts.computeIfAbsent(key, absent -> new long[1])[0]++);
      return;
    }
    Json.Row row = Json.read(trial.job(), name, record);
    if (row != null) {
      out.emit(new Values(row.key, row));
    }
  }

  @Override
  public void close() {
    if (consumer != null) {
      consumer.close();
    }
  }
}
