import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/**
 * Runs a job in Kafka Streams until it has committed all of its input, since it knows no end of its
 * own.
 */
public final class Streams {
  private static final long POLL_MILLIS = 100;

  private Streams() {}

  public static void main(String[] arguments) throws Exception {
    Trial.runAll(arguments, Streams::run);
  }

  private static void run(Trial trial) throws Exception {
    var settings = new Properties();
    String application = trial.output() + "-streams";
    settings.putAll(
        Map.of(
            "application.id",
            application,
            "bootstrap.servers",
            trial.brokers(),
            "state.dir",
            "streams-state",
            "commit.interval.ms",
            Trial.EMIT_MILLIS,
            "dsl.store.suppliers.class",
            BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class,
            "statestore.cache.max.bytes",
            32 << 20,
            "topology.optimization",
            "all",
            "consumer.max.poll.records",
            10_000,
            "producer.batch.size",
            1 << 18,
            "producer.linger.ms",
            5));
    // Its own topics carry event time, and the closing records' is years ahead.
    settings.put(StreamsConfig.topicPrefix("message.timestamp.after.max.ms"), "" + Long.MAX_VALUE);
    // Windows close only as a record passes, and by default once a second, which the last records
    // would miss.
    settings.put(StreamsConfig.InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_WINDOWED_AGGREGATION, 0);
    var builder = new StreamsJobs(trial, new TopologyConfig(new StreamsConfig(settings))).builder;
    try (var streams = new KafkaStreams(builder.build(settings), settings);
        var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", trial.brokers()))) {
      streams.start();
      // What a processor holds comes out within an interval.
      for (long quietSince = System.currentTimeMillis();
          trial.isLive() || System.currentTimeMillis() < quietSince + 1500; ) {
        Thread.sleep(POLL_MILLIS);
        if (streams.state().hasStartedOrFinishedShuttingDown()) {
          throw new IllegalStateException("it has failed");
        }
        if (!trial.isLive() && !hasCaughtUp(admin, trial, application)) {
          quietSince = System.currentTimeMillis();
        }
      }
      admin.deleteTopics(
          admin.listTopics().names().get().stream()
              .filter(name -> name.startsWith(application))
              .toList());
    }
  }

  private static boolean hasCaughtUp(Admin admin, Trial trial, String application)
      throws Exception {
    Map<TopicPartition, OffsetSpec> ends = new HashMap<>();
    for (String topic : admin.listTopics().names().get()) {
      if (topic.startsWith(application)
          || trial.spouts().stream().map(trial::input).anyMatch(topic::equals)) {
        ends.put(new TopicPartition(topic, 0), OffsetSpec.latest());
      }
    }
    var committed =
        admin.listConsumerGroupOffsets(application).partitionsToOffsetAndMetadata().get();
    return admin.listOffsets(ends).all().get().entrySet().stream()
        .allMatch(
            end ->
                end.getValue().offset()
                    == (committed.get(end.getKey()) == null
                        ? 0
                        : committed.get(end.getKey()).offset()));
  }
}
