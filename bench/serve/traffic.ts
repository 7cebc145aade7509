/** What `bench:serve` sends, and for how long. `--quick` measures for less time. */
import { setTimeout } from "node:timers/promises";
import { type Figures, median, percentile } from "../figures.js";
import { cpuSeconds } from "../proc.js";
import { openLoop, throughput } from "./load.js";
import type { Sender } from "./sender.js";
import { anyUpdate, anyUser } from "./shape.js";
import type { Serving } from "./site.js";

export const isQuick = process.argv.includes("--quick");
/** Milliseconds. */
export const WARM_UP = isQuick ? 2000 : 5000;
export const MEASURE = isQuick ? 5000 : 20_000;

/** 1,000 a second. */
const UPDATES = { batches: 20, size: 50 };

export type Call = (sender: Sender) => Promise<void>;

/** Each is for a user drawn afresh. The health check is the empty call: all that it costs is the transport's. */
export const CALLS = {
  "the empty call": (sender) => sender.call("Check", {}),
  score: (sender) => sender.call("Score", { model: "fans", ids: [anyUser()] }),
  "recall by the GNN": (sender) =>
    sender.call("Recall", { model: "videos", user: anyUser(), top: 100, channel: "gnn" }),
  "default recall": (sender) => sender.call("Recall", { model: "videos", user: anyUser(), top: 100 }),
} satisfies Record<string, Call>;

/** Runs `work` while the server takes updates through its `updates` call, so that it pays for the writes too. */
export async function underUpdates<T>({ sender }: Serving, work: () => Promise<T>): Promise<T> {
  const send = (): Promise<void> =>
    sender.call("Updates", { updates: Array.from({ length: UPDATES.size }, anyUpdate) });
  // The first starts the writer.
  await send();
  const result = work();
  const { refused, failed } = await openLoop(send, UPDATES.batches, result);
  if (refused.length + failed > 0) throw new Error(`${refused.length + failed} batches of updates were not taken.`);
  return result;
}

/** Adds the median and the failures at a fixed rate, and returns the p99. */
export async function latencyOf(
  figures: Figures,
  label: string,
  { sender }: Serving,
  call: Call,
  rate: number,
): Promise<number> {
  await openLoop(() => call(sender), rate, setTimeout(WARM_UP));
  const { answered, refused, failed } = await openLoop(() => call(sender), rate, setTimeout(MEASURE));
  figures.add(`${label}: median ms`, median(answered));
  figures.add(`${label}: refused or failed`, refused.length + failed, "<=", 0);
  return percentile(answered, 0.99);
}

/** Runs `work` on a server as it is meant to be measured, such as `underUpdates`. */
type Condition = <T>(site: Serving, work: () => Promise<T>) => Promise<T>;

export interface Contender {
  label: string;
  site: Serving;
  call: Call;
  under?: Condition;
}

const TURNS = 5;

/**
 * Adds and returns each one's requests a second, with 32 in flight. They take short turns, since a shared machine's speed
 * drifts by more than a ratio's margin within a minute. The server's CPU time is that of all its threads.
 */
export async function ratesOf(figures: Figures, contenders: readonly Contender[]): Promise<number[]> {
  const run = ({ site, call, under = (_, work) => work() }: Contender, seconds: number): Promise<number> =>
    under(site, () => throughput(() => call(site.sender), seconds));
  for (const each of contenders) await run(each, WARM_UP / 1000);
  const seconds = MEASURE / 2000;
  const rates = contenders.map(() => 0);
  const cpu = contenders.map(() => 0);
  for (let turn = 0; turn < TURNS; turn++) {
    for (const [at, each] of contenders.entries()) {
      const before = cpuSeconds(each.site.server);
      rates[at] += (await run(each, seconds / TURNS)) / TURNS;
      cpu[at] += cpuSeconds(each.site.server) - before;
    }
  }
  for (const [at, { label }] of contenders.entries()) {
    figures.add(`${label}: requests a second`, rates[at]);
    figures.add(`${label}: CPU µs a request`, (1e6 * cpu[at]) / (rates[at] * seconds));
  }
  return rates;
}
