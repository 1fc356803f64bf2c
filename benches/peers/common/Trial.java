import com.sun.management.OperatingSystemMXBean;
import java.io.PrintWriter;
import java.io.Serializable;
import java.lang.management.ManagementFactory;
import java.util.List;

/**
 * One run of a job. {@code brokers} is empty for files. A spout reads {@code inputs} followed by
 * its name, which is a file or a topic, and a live run goes on until the process is killed.
 */
record Trial(String job, String brokers, String inputs, String output, boolean isLive)
    implements Serializable {
  /**
   * How long results may be held to emit fewer, which is what OrientStream's SLO of a second allows
   * it.
   */
  static final long EMIT_MILLIS = 400;

  static final long MAX_DELAY_MILLIS = 4000;
  static final long WINDOW_MILLIS = 10_000;
  static final long SLIDE_MILLIS = 2000;

  interface Peer {
    void run(Trial trial) throws Exception;
  }

  boolean isOnKafka() {
    return !brokers.isEmpty();
  }

  String input(String spout) {
    return inputs + spout;
  }

  List<String> spouts() {
    return switch (job) {
      case "word-count" -> List.of("sentences");
      case "log-counts" -> List.of("logs");
      case "tpch-q3" -> List.of("customer", "orders", "lineitem");
      case "nexmark-q8" -> List.of("person", "auction");
      default -> List.of("bid");
    };
  }

  /**
   * The arguments are JOB BROKERS bounded|live, and then INPUTS OUTPUT for each run. Their costs go
   * to a file.
   */
  static void runAll(String[] arguments, Peer peer) throws Exception {
    var system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    try (var costs = new PrintWriter("costs.jsonl")) {
      for (int at = 3; at < arguments.length; at += 2) {
        var trial =
            new Trial(
                arguments[0],
                arguments[1],
                arguments[at],
                arguments[at + 1],
                arguments[2].equals("live"));
        System.gc();
        long cpu = system.getProcessCpuTime();
        long wall = System.nanoTime();
        peer.run(trial);
        costs.println(
            "["
                + (system.getProcessCpuTime() - cpu) / 1e9
                + ","
                + (System.nanoTime() - wall) / 1e9
                + "]");
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    // Some peers leave threads behind.
    Runtime.getRuntime().halt(0);
  }
}
