import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * What the SQL and the DataStream jobs share. State is on the heap, and there are no checkpoints.
 */
final class FlinkJobs {
  private FlinkJobs() {}

  static StreamExecutionEnvironment environment() {
    var settings = new Configuration();
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("state.backend.type", "hashmap");
    settings.setString("restart-strategy.type", "none");
    settings.setString("taskmanager.memory.network.min", "16mb");
    settings.setString("taskmanager.memory.network.max", "16mb");
    return StreamExecutionEnvironment.createLocalEnvironment(1, settings);
  }

  /** Lines into one file. Flink's own file sink takes no updates. */
  static Sink<String> file(String path) {
    return context -> {
      Writer writer = Files.newBufferedWriter(Path.of(path));
      return new SinkWriter<>() {
        @Override
        public void write(String line, Context element) throws IOException {
          writer.append(line).append('\n');
        }

        @Override
        public void flush(boolean isLast) throws IOException {
          writer.flush();
        }

        @Override
        public void close() throws IOException {
          writer.close();
        }
      };
    };
  }
}
