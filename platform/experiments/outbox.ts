import { coalesced } from "../../core/coalesce.js";
import { type Letter, MAX_SENT_BYTES, type Producer, sizeOf } from "../../loaders/kafka/producer.js";

const MAX_WAITING_BYTES = 32 * 2 ** 20;

/** Messages on their way to one topic. While Kafka is away they wait, up to a limit, and later ones are dropped. */
export class Outbox {
  private readonly waiting: Letter[] = [];
  private bytes = 0;
  /** A message leaves only once the brokers have it, so a failure may send it twice. */
  readonly flush = coalesced(() => this.send());

  constructor(
    private readonly producer: Producer,
    private readonly topic: string,
    private readonly onDropped: () => void,
  ) {}

  add(key: string, message: object): void {
    const letter = { key, value: JSON.stringify(message) };
    const bytes = sizeOf(letter);
    if (bytes > MAX_SENT_BYTES || this.bytes + bytes > MAX_WAITING_BYTES) this.onDropped();
    else {
      this.waiting.push(letter);
      this.bytes += bytes;
    }
  }

  private send(): Promise<void> {
    return this.producer.send(this.topic, [...this.waiting], (sent) => {
      for (const letter of this.waiting.splice(0, sent.length)) this.bytes -= sizeOf(letter);
    });
  }
}
