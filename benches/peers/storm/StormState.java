import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * Each job's state in plain maps. Storm's own windows keep every tuple, which is far slower. One
 * bolt has all the keys, so this spares Storm the further shuffles that the other peers have.
 */
final class StormState {
  private final Trial trial;
  private final Consumer<String> out;
  private final Map<String, long[]> counts = new HashMap<>();
  private final Map<Long, Json.Row> customers = new HashMap<>();
  private final Map<Long, List<Json.Row>> waitingOrders = new HashMap<>();
  private final Map<Long, Json.Row> orders = new HashMap<>();
  private final Map<Long, long[]> revenues = new HashMap<>();
  private final List<Json.Row> best = new ArrayList<>();

  /** By the end of a window, and then by key. */
  private final TreeMap<Long, Map<Long, Json.Row>> windows = new TreeMap<>();

  private final TreeMap<Long, List<Json.Row>> highest = new TreeMap<>();
  private final Map<String, long[]> newest = new HashMap<>();
  private long watermark;
  private final Set<String> ended = new HashSet<>();

  StormState(Trial trial, Consumer<String> out) {
    this.trial = trial;
    this.out = out;
    trial.spouts().forEach(spout -> newest.put(spout, new long[1]));
  }

  void take(String spout, Object key, Json.Row row) {
    if (row == null) {
      advance(spout, Long.MAX_VALUE);
      ended.add(spout);
      if (ended.size() == newest.size()) {
        out.accept(null);
      }
      return;
    }
    switch (trial.job()) {
      case "word-count", "log-counts" -> {
        long[] count = counts.computeIfAbsent((String) key, absent -> new long[1]);
        count[0] += row.amount;
        out.accept(Json.count(trial.job(), (String) key, count[0]));
      }
      case "tpch-q3" -> join(spout, row);
      case "nexmark-q0" -> out.accept(Json.bid(row));
      default -> {
        window(row);
        advance(spout, row.time);
      }
    }
  }

  private void join(String spout, Json.Row row) {
    if (spout.equals("customer")) {
      customers.put(row.key, row);
      waitingOrders.getOrDefault(row.key, List.of()).forEach(order -> join("orders", order));
      waitingOrders.remove(row.key);
    } else if (spout.equals("lineitem")) {
      revenues.computeIfAbsent(row.key, absent -> new long[1])[0] += row.amount;
      rank(row.key);
    } else if (customers.containsKey(row.key)) {
      orders.put(row.other, row);
      rank(row.other);
    } else {
      waitingOrders.computeIfAbsent(row.key, absent -> new ArrayList<>()).add(row);
    }
  }

  private void rank(long key) {
    Json.Row order = orders.get(key);
    if (order != null && revenues.containsKey(key)) {
      Steps.rank(best, Json.row(key, order.amount, revenues.get(key)[0], order.time), out);
    }
  }

  private Map<Long, Json.Row> windowEndingAt(long end) {
    return windows.computeIfAbsent(end, absent -> new HashMap<>());
  }

  private void window(Json.Row row) {
    long end = row.time - row.time % Trial.WINDOW_MILLIS + Trial.WINDOW_MILLIS;
    if (trial.job().equals("nexmark-q7")) {
      Steps.keepHighest(highest.computeIfAbsent(end, absent -> new ArrayList<>()), row);
    } else if (trial.job().equals("nexmark-q5")) {
      // A pane, which goes by the end of its first window.
      long first = row.time - row.time % Trial.SLIDE_MILLIS + Trial.SLIDE_MILLIS;
      windowEndingAt(first).computeIfAbsent(row.key, key -> Json.row(key, 0, 0, 0)).amount++;
    } else {
      Json.Row known = windowEndingAt(end).computeIfAbsent(row.key, key -> Json.row(key, 0, 0, 0));
      known.other |= row.text.isEmpty() ? 1 : 0;
      known.text = row.text.isEmpty() ? known.text : row.text;
    }
  }

  private void advance(String spout, long time) {
    newest.get(spout)[0] = Math.max(newest.get(spout)[0], time);
    long slowest = Long.MAX_VALUE;
    for (long[] other : newest.values()) {
      slowest = Math.min(slowest, other[0] - Trial.MAX_DELAY_MILLIS);
    }
    while (!highest.isEmpty() && highest.firstKey() <= slowest) {
      highest.pollFirstEntry().getValue().forEach(bid -> out.accept(Json.bid(bid)));
    }
    while (!windows.isEmpty()
        && Math.max(windows.firstKey(), watermark + Trial.SLIDE_MILLIS) <= slowest) {
      watermark = Math.max(windows.firstKey(), watermark + Trial.SLIDE_MILLIS);
      close(watermark);
    }
  }

  private void close(long end) {
    if (trial.job().equals("nexmark-q8")) {
      windows.remove(end).values().stream()
          .filter(row -> row.other == 1 && !row.text.isEmpty())
          .forEach(row -> out.accept(Json.newcomer(row.key, row.text, end - Trial.WINDOW_MILLIS)));
      return;
    }
    Map<Long, Json.Row> totals = new HashMap<>();
    for (var pane : windows.headMap(end, true).values()) {
      pane.forEach(
          (key, row) ->
              totals.computeIfAbsent(key, absent -> Json.row(key, 0, 0, 0)).amount += row.amount);
    }
    List<Json.Row> hot = new ArrayList<>();
    totals.values().forEach(row -> Steps.keepHighest(hot, row));
    hot.forEach(row -> out.accept(Json.hotAuction(end, row.key, row.amount)));
    windows.remove(end - Trial.WINDOW_MILLIS + Trial.SLIDE_MILLIS);
  }
}
