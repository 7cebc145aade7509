import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { kafkaClient, Partitioners } from "../../loaders/kafka/client.js";
import { loginOf } from "../../loaders/kafka/login.js";
import { COMMAND } from "../places.js";
import { HOST, type Server, until } from "../services/server.js";

type Client = ReturnType<typeof kafkaClient>;

/** A topic on a local broker, and the `graphkin ingest` processes that read it. */
export class Stream {
  readonly brokers: string[];
  readonly admin: ReturnType<Client["admin"]>;
  readonly producer: ReturnType<Client["producer"]>;
  private readonly consumers: ChildProcess[] = [];

  constructor(
    broker: Server,
    readonly topic: string,
  ) {
    this.brokers = [`${HOST}:${broker.port}`];
    const kafka = kafkaClient(loginOf({ brokers: this.brokers }));
    this.admin = kafka.admin();
    this.producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  }

  async create(numPartitions = 4, settings: Record<string, string> = {}): Promise<this> {
    await Promise.all([this.admin.connect(), this.producer.connect()]);
    const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value }));
    await this.admin.createTopics({
      topics: [{ topic: this.topic, numPartitions, configEntries }],
      waitForLeaders: false,
    });
    await until("the topic", () => this.admin.fetchTopicOffsets(this.topic));
    return this;
  }

  /** Objects go as JSON. */
  async send(values: readonly (object | string | Buffer)[]): Promise<void> {
    for (let at = 0; at < values.length; at += 5000) {
      const messages = values.slice(at, at + 5000).map((value) => ({
        value: typeof value === "string" || Buffer.isBuffer(value) ? value : JSON.stringify(value),
      }));
      await until("the broker", () => this.producer.send({ topic: this.topic, messages }));
    }
  }

  /** The group is named as the topic is. */
  ingest(store: string, ...args: string[]): ChildProcess {
    const command = [
      COMMAND,
      "ingest",
      "--store",
      store,
      "--brokers",
      this.brokers[0],
      "--topic",
      this.topic,
      "--group",
      this.topic,
      ...args,
    ];
    const child = spawn(process.execPath, command, {
      stdio: ["ignore", "pipe", "inherit"],
      env: { GRAPHKIN_LOG: "error", ...process.env },
    });
    this.consumers.push(child);
    return child;
  }

  /** How many messages the group has committed, and how many there are. */
  async offsets(): Promise<{ committed: number; end: number }> {
    const [[{ partitions }], ends] = [
      await this.admin.fetchOffsets({ groupId: this.topic, topics: [this.topic] }),
      await this.admin.fetchTopicOffsets(this.topic),
    ];
    return {
      committed: partitions.reduce((total, { offset }) => total + Math.max(0, Number(offset)), 0),
      end: ends.reduce((total, { high }) => total + Number(high), 0),
    };
  }

  async members(): Promise<number> {
    const [{ state, members }] = (await this.admin.describeGroups([this.topic])).groups;
    return state === "Stable" ? members.length : -1;
  }

  async drained(seconds = 300): Promise<void> {
    await until("ingest to catch up", () => this.offsets().then(({ committed, end }) => committed === end), seconds);
  }

  async close(): Promise<void> {
    await Promise.all(
      this.consumers.map(
        (child) => child.exitCode === null && child.signalCode === null && child.kill("SIGKILL") && once(child, "exit"),
      ),
    );
    await Promise.all([this.admin.disconnect(), this.producer.disconnect()]);
  }
}
