import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Rows in a plain binary form, for repartition topics and stores. */
final class RowSerdes {
  static final Serde<List<Json.Row>> ROWS =
      Serdes.serdeFrom(
          (topic, rows) -> rows == null ? null : write(rows),
          (topic, bytes) -> bytes == null ? null : read(bytes));
  static final Serde<Json.Row> ROW =
      Serdes.serdeFrom(
          (topic, row) -> row == null ? null : write(List.of(row)),
          (topic, bytes) -> bytes == null ? null : read(bytes).get(0));

  private static final int FIXED_BYTES = 4 * Long.BYTES + Short.BYTES;

  private RowSerdes() {}

  /** The jobs' text is ASCII. */
  private static byte[] write(List<Json.Row> rows) {
    int size = 0;
    for (Json.Row row : rows) {
      size += FIXED_BYTES + row.text.length();
    }
    var out = ByteBuffer.allocate(size);
    for (Json.Row row : rows) {
      out.putLong(row.key).putLong(row.other).putLong(row.amount).putLong(row.time);
      out.putShort((short) row.text.length()).put(row.text.getBytes(StandardCharsets.ISO_8859_1));
    }
    return out.array();
  }

  private static List<Json.Row> read(byte[] bytes) {
    List<Json.Row> rows = new ArrayList<>(1);
    for (var in = ByteBuffer.wrap(bytes); in.hasRemaining(); ) {
      Json.Row row = Json.row(in.getLong(), in.getLong(), in.getLong(), in.getLong());
      int length = in.getShort();
      row.text = new String(bytes, in.position(), length, StandardCharsets.ISO_8859_1);
      in.position(in.position() + length);
      rows.add(row);
    }
    return rows;
  }
}
