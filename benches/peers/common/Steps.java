import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;

/** The parts of the jobs that no peer's API has, for all that are written in Java. */
final class Steps {
  private static final Comparator<Json.Row> BY_RANK =
      Comparator.<Json.Row>comparingLong(order -> -order.amount)
          .thenComparingLong(order -> order.time);

  private Steps() {}

  /** The words of a line, or the key of a log that is serious. */
  static void keys(String job, Object record, Consumer<String> out) {
    if (job.equals("log-counts")) {
      Json.Row log = Json.read(job, "logs", record);
      if (log != null) {
        out.accept(Json.logKey(log));
      }
      return;
    }
    String line =
        record instanceof byte[] bytes
            ? new String(bytes, java.nio.charset.StandardCharsets.UTF_8)
            : (String) record;
    for (int start = 0, end; start < line.length(); start = end + 1) {
      end = line.indexOf(' ', start);
      end = end < 0 ? line.length() : end;
      out.accept(line.substring(start, end));
    }
  }

  /**
   * Revenues only rise, so the ten best are all the state that it takes. Says whether they changed.
   */
  static boolean rank(List<Json.Row> best, Json.Row order, Consumer<String> out) {
    if (best.size() == 10 && BY_RANK.compare(order, best.get(9)) >= 0) {
      return false;
    }
    best.removeIf(other -> other.key == order.key);
    best.add(order);
    best.sort(BY_RANK);
    if (best.size() > 10) {
      out.accept(Json.ranked(best.remove(10), true));
    }
    out.accept(Json.ranked(order, false));
    return true;
  }

  /** A person has a name, and an auction stands for its seller. `other` says that both have come. */
  static Json.Row meet(Json.Row one, Json.Row other) {
    long haveMet = one.other | (one.text.isEmpty() != other.text.isEmpty() ? 1 : 0);
    Json.Row both = Json.row(one.key, haveMet, 0, one.time);
    both.text = one.text.isEmpty() ? other.text : one.text;
    return both;
  }

  /** Keeps the rows with the highest amount. */
  static List<Json.Row> keepHighest(List<Json.Row> highest, Json.Row row) {
    if (!highest.isEmpty() && highest.get(0).amount < row.amount) {
      highest.clear();
    }
    if (highest.isEmpty() || highest.get(0).amount == row.amount) {
      highest.add(row);
    }
    return highest;
  }
}
