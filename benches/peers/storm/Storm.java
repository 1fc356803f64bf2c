import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;

/**
 * The jobs in Storm, in one worker. Nothing is acked and state is in plain maps, which is its
 * fastest and promises less than the others do. An empty row tells the next bolt that its input has
 * ended.
 */
public final class Storm {
  static volatile CountDownLatch ended;

  private Storm() {}

  public static void main(String[] arguments) throws Exception {
    var cluster = new LocalCluster();
    Trial.runAll(arguments, trial -> run(cluster, trial));
  }

  private static void run(LocalCluster cluster, Trial trial) throws Exception {
    var builder = new TopologyBuilder();
    BoltDeclarer keyed = builder.setBolt("keyed", new StormBolt(trial, StormBolt.Kind.KEYED));
    for (String spout : trial.spouts()) {
      builder.setSpout(spout, new StormSpout(trial, spout));
      keyed.fieldsGrouping(spout, new Fields("key"));
    }
    builder.setBolt("last", new StormBolt(trial, StormBolt.Kind.LAST)).globalGrouping("keyed");
    var settings = new Config();
    settings.setNumAckers(0);
    settings.setNumEventLoggers(0);
    settings.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, 1000);
    settings.put(Config.TOPOLOGY_BATCH_FLUSH_INTERVAL_MILLIS, 5);
    settings.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, true);
    settings.put(Config.TOPOLOGY_STATS_SAMPLE_RATE, 0.001);
    // By default an idle executor spins, which would be counted as its cost.
    for (String strategy : List.of("topology.bolt.wait.", "topology.backpressure.wait.")) {
      settings.put(strategy + "strategy", "org.apache.storm.policy.WaitStrategyPark");
      settings.put(strategy + "park.microsec", 2000);
    }
    ended = new CountDownLatch(1);
    String name = "job" + System.nanoTime();
    cluster.submitTopology(name, settings, builder.createTopology());
    ended.await();
    var options = new org.apache.storm.generated.KillOptions();
    options.set_wait_secs(0);
    cluster.killTopologyWithOpts(name, options);
    // Its worker takes this long to go.
    Thread.sleep(5000);
  }
}
