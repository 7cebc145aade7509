/**
 * Runs on the host `client`. It asks both servers for scores, and sends Kafka new friendships, until its input ends. Each
 * line of input names the phase that begins, and in the end it prints a `Traffic`.
 */
import { createInterface } from "node:readline";
import { isDeepStrictEqual } from "node:util";
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { pause, poll } from "../../core/waiting.js";
import { openGraph } from "../../graph-store/graph.js";
import { kafkaClient, Partitioners } from "../../loaders/kafka/client.js";
import { loginOf } from "../../loaders/kafka/login.js";
import { GraphkinClient } from "../../serving/client.js";
import { until } from "../services/server.js";
import { TOKENS, USERS } from "./site.js";

export interface Phase {
  asked: number;
  failed: number;
  /** From the start of the phase until the last request that failed, or took over a second, was sent. */
  troubledSeconds: number;
}

export interface Traffic {
  phases: Record<string, Phase>;
  sent: number;
  lost: number;
  /** Of 100 users, those whose scores differ between the servers afterwards. */
  different: number;
}

const SERVERS = ["worker1:50051", "worker2:50051"];
const random = new Random("traffic");
const clientOf = (servers: string[]): GraphkinClient =>
  new GraphkinClient({ servers, token: TOKENS.GRAPHKIN_READ_TOKEN });
const [both, ...each] = [SERVERS, ...SERVERS.map((server) => [server])].map(clientOf);
const scores = (client: GraphkinClient, ids: string[]) => client.score({ model: "shoes", ids });
const producer = kafkaClient(loginOf({ brokers: ["kafka:9092"] })).producer({
  createPartitioner: Partitioners.DefaultPartitioner,
});
const traffic: Traffic = { phases: {}, sent: 0, lost: 0, different: 0 };

async function befriend(): Promise<void> {
  const value = JSON.stringify({
    op: "upsert",
    edge: "friend",
    src: `new${traffic.sent}`,
    dst: `${traffic.sent % 100}`,
  });
  await producer.send({ topic: "updates", messages: [{ value }] });
  traffic.sent++;
}

await producer.connect();
await until("the topic", () => befriend().then(() => true));
console.log("sending");
for (const client of each) await until("a server", () => scores(client, ["0"]), 180);
console.log("serving");

let current = { start: 0, phase: { asked: 0, failed: 0, troubledSeconds: 0 } };
let isOver = false;
createInterface(process.stdin)
  .on("line", (name) => {
    current = { start: performance.now(), phase: { asked: 0, failed: 0, troubledSeconds: 0 } };
    traffic.phases[name] = current.phase;
  })
  .on("close", () => {
    isOver = true;
  });

async function ask(): Promise<void> {
  const { start, phase } = current;
  const sent = performance.now();
  const isAnswered = await scores(both, [`${random.below(USERS)}`]).then(Boolean, () => false);
  phase.asked++;
  if (!isAnswered) phase.failed++;
  if (!isAnswered || performance.now() - sent > 1000)
    phase.troubledSeconds = Math.max(phase.troubledSeconds, (sent - start) / 1000);
}

const asked: Promise<void>[] = [];
for (; !isOver; await Promise.all([befriend(), pause(100)])) asked.push(ask());
await Promise.all([...asked, producer.disconnect()]);

const newcomers = Array.from(range(0, traffic.sent), (at) => `new${at}`);
const isWhole = async (): Promise<boolean> => {
  const graph = await openGraph(process.env.GRAPHKIN_STORE);
  const found = await graph.indexesOf("user", newcomers).finally(() => graph.close());
  traffic.lost = found.filter((index) => index < 0).length;
  return traffic.lost === 0;
};
await poll(isWhole, 1000, 120_000);
await pause(1000);
const [first, second] = await Promise.all(each.map((client) => scores(client, Array.from(range(0, 100), String))));
traffic.different = first.scores.filter((score, at) => !isDeepStrictEqual(score, second.scores[at])).length;
console.log(JSON.stringify(traffic));
for (const client of [both, ...each]) client.close();
