import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Instant;
import java.time.LocalDate;

/**
 * The jobs' records, read with Jackson's streaming parser, which builds nothing for a field that is
 * not used.
 */
public final class Json {
  private static final JsonFactory FACTORY = new JsonFactory();
  private static final int Q3_DAY = (int) LocalDate.of(1995, 3, 15).toEpochDay();

  /** What the job uses of one record, under names that all the records share. */
  public static final class Row {
    public long key;
    public long other;
    public long amount;

    /** In milliseconds, or for a date in days. */
    public long time;

    public String text = "";
  }

  private Json() {}

  /** Null for one that the job filters out. {@code record} is a string or its bytes. */
  static Row read(String job, String spout, Object record) {
    var row = new Row();
    boolean isWhole = job.equals("nexmark-q0") || job.equals("nexmark-q7");
    long discount = 0;
    try (JsonParser parser =
        record instanceof byte[] bytes
            ? FACTORY.createParser(bytes)
            : FACTORY.createParser((String) record)) {
      parser.nextToken();
      for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
        JsonToken token = parser.nextToken();
        switch (name) {
          case "code", "c_custkey", "o_custkey", "l_orderkey", "auction", "id", "seller" ->
              row.key = parser.getLongValue();
          case "o_orderkey", "bidder" -> row.other = parser.getLongValue();
          case "o_shippriority", "price" -> row.amount = parser.getLongValue();
          case "l_extendedprice" -> row.amount = cents(parser);
          case "l_discount" -> discount = cents(parser);
          case "o_orderdate", "l_shipdate" -> row.time = day(parser);
          case "date_time" -> row.time = millis(parser);
          case "severity", "c_mktsegment", "name" -> row.text = parser.getText();
          case "extra" -> row.text = isWhole ? parser.getText() : row.text;
          default -> {
            if (token.isStructStart()) {
              parser.skipChildren();
            }
          }
        }
      }
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
    if (spout.equals("lineitem")) {
      row.amount *= 100 - discount;
    }
    boolean passes =
        switch (spout) {
          case "logs" -> row.text.equals("error") || row.text.equals("warning");
          case "customer" -> row.text.equals("BUILDING");
          case "orders" -> row.time < Q3_DAY;
          case "lineitem" -> row.time > Q3_DAY;
          default -> true;
        };
    return passes ? row : null;
  }

  private static long cents(JsonParser parser) throws IOException {
    return parser.getDecimalValue().movePointRight(2).longValue();
  }

  private static int digits(JsonParser parser, int from, int to) throws IOException {
    char[] text = parser.getTextCharacters();
    int number = 0;
    for (int at = parser.getTextOffset() + from; at < parser.getTextOffset() + to; at++) {
      number = 10 * number + text[at] - '0';
    }
    return number;
  }

  private static long day(JsonParser parser) throws IOException {
    return LocalDate.of(digits(parser, 0, 4), digits(parser, 5, 7), digits(parser, 8, 10))
        .toEpochDay();
  }

  /** Several times as fast as {@code Instant.parse}, for the one spelling that the data has. */
  private static long millis(JsonParser parser) throws IOException {
    long minutes = (day(parser) * 24 + digits(parser, 11, 13)) * 60 + digits(parser, 14, 16);
    return (minutes * 60 + digits(parser, 17, 19)) * 1000 + digits(parser, 20, 23);
  }

  private static String quoted(String text) {
    var out = new StringBuilder(text.length() + 2).append('"');
    JsonStringEncoder.getInstance().quoteAsString(text, out);
    return out.append('"').toString();
  }

  private static String instant(long millis) {
    return "\"" + Instant.ofEpochMilli(millis) + "\"";
  }

  /** The key of a log's count, which is its severity and its code. */
  static String logKey(Row log) {
    return log.text + " " + log.key;
  }

  static String count(String job, String key, long count) {
    int space = key.indexOf(' ');
    return job.equals("word-count")
        ? "{\"word\":" + quoted(key) + ",\"count\":" + count + "}"
        : "{\"severity\":\""
            + key.substring(0, space)
            + "\",\"code\":"
            + key.substring(space)
            + ",\"count\":"
            + count
            + "}";
  }

  static String bid(Row bid) {
    return "{\"auction\":"
        + bid.key
        + ",\"bidder\":"
        + bid.other
        + ",\"price\":"
        + bid.amount
        + ",\"date_time\":"
        + instant(bid.time)
        + ",\"extra\":"
        + quoted(bid.text)
        + "}";
  }

  static String hotAuction(long windowEnd, long auction, long bids) {
    return "{\"window_start\":"
        + instant(windowEnd - Trial.WINDOW_MILLIS)
        + ",\"window_end\":"
        + instant(windowEnd)
        + ",\"auction\":"
        + auction
        + ",\"num\":"
        + bids
        + "}";
  }

  static String newcomer(long id, String name, long windowStart) {
    return "{\"id\":"
        + id
        + ",\"name\":"
        + quoted(name)
        + ",\"window_start\":"
        + instant(windowStart)
        + "}";
  }

  /**
   * {@code order} has its key, its date, its priority in {@code other}, and its revenue in
   * hundredths of a cent.
   */
  static String ranked(Row order, boolean isDeleted) {
    return "{\"l_orderkey\":"
        + order.key
        + ",\"revenue\":"
        + java.math.BigDecimal.valueOf(order.amount, 4)
        + ",\"o_orderdate\":\""
        + LocalDate.ofEpochDay(order.time)
        + "\",\"o_shippriority\":"
        + order.other
        + (isDeleted ? ",\"_deleted\":true}" : "}");
  }

  static Row row(long key, long other, long amount, long time) {
    var row = new Row();
    row.key = key;
    row.other = other;
    row.amount = amount;
    row.time = time;
    return row;
  }
}
