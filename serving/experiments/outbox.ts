import type { Producer } from "kafkajs";
import { coalesced } from "../../core/coalesce.js";

const MAX_WAITING_BYTES = 32 * 2 ** 20;
/** A request stays below a broker's usual limit of 1 MB. */
const MAX_SENT_BYTES = 500_000;
/** What a message costs besides its text. */
const OVERHEAD = 100;

interface Letter {
  key: string;
  value: string;
  bytes: number;
}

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
    const value = JSON.stringify(message);
    const bytes = Buffer.byteLength(key) + Buffer.byteLength(value) + OVERHEAD;
    if (bytes > MAX_SENT_BYTES || this.bytes + bytes > MAX_WAITING_BYTES) this.onDropped();
    else {
      this.waiting.push({ key, value, bytes });
      this.bytes += bytes;
    }
  }

  private async send(): Promise<void> {
    const { producer, topic, waiting } = this;
    if (waiting.length > 0) await producer.connect();
    while (waiting.length > 0) {
      let [count, bytes] = [0, 0];
      while (count < waiting.length && bytes + waiting[count].bytes <= MAX_SENT_BYTES) bytes += waiting[count++].bytes;
      await producer.send({ topic, messages: waiting.slice(0, count) });
      waiting.splice(0, count);
      this.bytes -= bytes;
    }
  }
}
