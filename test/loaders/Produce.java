import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends 3,000 friendships in each codec with Kafka's own client. Arguments: the broker and the topic. */
public class Produce {
  public static void main(String[] args) {
    for (String codec : new String[] {"gzip", "snappy", "lz4", "zstd"}) {
      Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "compression.type", codec, "batch.size", 500000, "linger.ms", 200);
      try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
        for (int at = 0; at < 3000; at++) {
          String update = "{\"op\":\"upsert\",\"edge\":\"friend\",\"src\":\"" + codec + "\",\"dst\":" + at + "}";
          producer.send(new ProducerRecord<>(args[1], update));
        }
      }
    }
  }
}
