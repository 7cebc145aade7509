/** A server under steady churn: do its memory and its store level off, and are its answers a fresh process's? */
import { mkdir, mkdtemp, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { sum } from "../../core/arrays.js";
import { unlessMissing } from "../../core/errors.js";
import { Random } from "../../core/random.js";
import { encodeState } from "../../graph-store/node-state.js";
import { ERASED_TABLE } from "../../graph-store/tables.js";
import { applyUpdates, type GraphkinClient, openGraph } from "../../index.js";
import { type Figures, log, median, percentile } from "../figures.js";
import { COMMAND, WORK } from "../places.js";
import { privateMiB } from "../proc.js";
import { openLoop } from "../serve/load.js";
import { calling, type Serving } from "../serve/site.js";
import { answersOf, differences, freshAnswers, type Questions, requestsOf, servedBy } from "./soak-answers.js";
import { Churn, loadShop, NODE_SCORERS, TICK, tickOf, trainShop } from "./soak-site.js";

const SHAPE = { users: 10_000, items: 2000, ttl: 60, keep: 30 };
const BATCH = 100;
/** Each a second. */
const RATES = { updates: 1000, requests: 50 };
/** Between comparisons. */
const ROUND = 3 * TICK;
/** How far the last quarter's size may be above the second's. */
const LEVEL = 1.1;
/** A record's tag, and its share of a run's index; see storage/lsm/run-file.ts. */
const RECORD_OVERHEAD = 12;

async function mibIn(directory: string): Promise<number> {
  let blocks = 0;
  // A merge may remove a file meanwhile.
  for (const name of (await readdir(directory, { recursive: true }).catch(unlessMissing)) ?? [])
    blocks += (await stat(join(directory, name)).catch(unlessMissing))?.blocks ?? 0;
  return blocks / 2048;
}

/** The size rises and falls with each merge, so one reading says little. */
async function meanMibIn(directory: string, until: number): Promise<number> {
  const readings: number[] = [];
  do readings.push(await setTimeout(700).then(() => mibIn(directory)));
  while (Date.now() < until - 700);
  return sum(readings) / readings.length;
}

/** What is kept of erased people for good, so that they stay out: their marks and states in the graph, and their fingerprints. */
async function mibOfErasures(store: string): Promise<{ people: number; mib: number }> {
  const graph = await openGraph(store);
  const marks = await graph.records.all(ERASED_TABLE).finally(() => graph.close());
  const state = encodeState({ erased: true }).length;
  const bytes = sum(marks.map(({ key, value }) => key.length + value.length + state + 2 * RECORD_OVERHEAD));
  return { people: marks.length, mib: bytes / 2 ** 20 + (await mibIn(join(store, "_records"))) };
}

class Soak {
  readonly counts = { updates: 0, newcomers: 0, unknown: 0, compared: 0, different: 0 };
  readonly sizes: Record<"memory" | "disk" | "disk less erasures", number[]> = {
    memory: [],
    disk: [],
    "disk less erasures": [],
  };
  private readonly random = new Random("soak");
  private readonly churn = new Churn(SHAPE, this.random);

  constructor(
    private readonly client: GraphkinClient,
    private readonly store: string,
    private readonly models: string,
  ) {}

  /** One request of any kind. */
  request(): Promise<unknown> {
    const requests = [...requestsOf(servedBy(this.client), this.questions(3)).values()];
    return requests[this.random.below(requests.length)]();
  }

  /** One batch in ten comes from this process, and the others through the server. */
  async write(until: number): Promise<void> {
    const { client, churn, counts, store } = this;
    for (let due = Date.now(); Date.now() < until; due += (1000 * BATCH) / RATES.updates) {
      await setTimeout(Math.max(0, due - Date.now()));
      const updates = churn.batch(BATCH, Date.now());
      const id = churn.users.add();
      updates.push({ op: "upsert", node: "user", id, attributes: { age: 30 } });
      await (this.random.below(10) === 0 ? applyUpdates(updates, { store }) : client.updates({ updates }));
      const { scores } = await client.score({ model: NODE_SCORERS[0], ids: [id] });
      counts.updates += updates.length;
      counts.newcomers++;
      if (scores[0].unknown) counts.unknown++;
    }
  }

  /** It counts only if no edge can have expired between the two askings. */
  async compare(): Promise<void> {
    const questions = this.questions(30);
    const served = await answersOf(servedBy(this.client), questions);
    const fresh = await freshAnswers(this.store, this.models, questions);
    if (tickOf(Date.now()) !== tickOf(questions.time)) return;
    const lines = differences(served, fresh);
    for (const line of lines) log(line);
    this.counts.compared += Object.keys(fresh).length;
    this.counts.different += lines.length;
  }

  private questions(users: number): Questions {
    const { churn } = this;
    return {
      users: Array.from({ length: users }, () => churn.users.any()),
      items: Array.from({ length: 20 }, () => churn.items.any()),
      time: Date.now(),
    };
  }
}

function growthOf(sizes: readonly number[]): { before: number; after: number } {
  const quarter = Math.ceil(sizes.length / 4);
  return { before: median(sizes.slice(quarter, 2 * quarter)), after: median(sizes.slice(-quarter)) };
}

async function measure(figures: Figures, { client, server }: Serving, minutes: number): Promise<void> {
  const [store, models] = ["store", "models"].map((name) => join(server.directory, ".graphkin", name));
  const soak = new Soak(client, store, models);
  const { counts, sizes } = soak;
  const rounds = Math.max(2, Math.round((60_000 * minutes) / ROUND));
  const start = Date.now();
  let erasures = { people: 0, mib: 0 };
  const work = async (): Promise<void> => {
    for (let round = 1; round <= rounds; round++) {
      const end = tickOf(start) + round * ROUND;
      const [disk] = await Promise.all([meanMibIn(store, end), soak.write(end)]);
      await soak.compare();
      sizes.memory.push(privateMiB(server));
      sizes.disk.push(disk);
      erasures = await mibOfErasures(store);
      sizes["disk less erasures"].push(sizes.disk[round - 1] - erasures.mib);
      log(
        `Round ${round} of ${rounds}: ${sizes.memory[round - 1].toFixed(0)} MiB held, ${sizes.disk[round - 1].toFixed(1)} MiB stored`,
      );
    }
  };
  const { answered, refused, failed } = await openLoop(() => soak.request(), RATES.requests, work());
  const name = `soak, ${minutes} minutes`;
  figures.add(`${name}: updates a second`, (1000 * counts.updates) / (Date.now() - start));
  figures.add(`${name}: answers compared with a fresh process's`, counts.compared, ">", 0);
  figures.add(`${name}: answers that differ`, counts.different, "<=", 0);
  figures.add(`${name}: new users unknown just after their update, of ${counts.newcomers}`, counts.unknown, "<=", 0);
  figures.add(`${name}: failed requests, beside ${answered.length} answered`, failed + refused.length, "<=", 0);
  figures.add(`${name}: p99 ms`, percentile(answered, 0.99));
  for (const [what, all] of Object.entries(sizes)) {
    const { before, after } = growthOf(all);
    const figure = `${name}: ${what}, last quarter over second (${before.toFixed(1)} MiB)`;
    figures.add(figure, after / before, what === "disk" ? undefined : "<=", LEVEL);
  }
  figures.add(
    `${name}: bytes kept for each of ${erasures.people} erasures`,
    (erasures.mib * 2 ** 20) / erasures.people,
  );
}

/** Runs `graphkin serve` in a new directory, in whose `.graphkin` `prepare` has put a store. */
export async function servingPrepared(
  prepare: (directory: string, store: string) => Promise<void>,
  work: (serving: Serving) => Promise<void>,
  ...args: string[]
): Promise<void> {
  await mkdir(WORK, { recursive: true });
  const directory = await mkdtemp(join(WORK, "soak-"));
  const main = [process.execPath, COMMAND];
  try {
    await prepare(directory, join(directory, ".graphkin/store"));
    await calling(directory, (port) => [...main, "serve", "--grpc-port", `${port}`, ...args], work);
  } finally {
    await rm(directory, { recursive: true });
  }
}

export function soak(figures: Figures, minutes = 20): Promise<void> {
  const prepare = async (directory: string, store: string): Promise<void> => {
    log("Training a model of every kind");
    // The served store's events would expire during training.
    const lasting = join(directory, "lasting");
    await loadShop(directory, lasting, { ...SHAPE, ttl: 86_400 }, Date.now());
    await trainShop(directory, lasting, join(directory, ".graphkin/models"), SHAPE);
    await loadShop(directory, store, SHAPE, Date.now());
  };
  // The caches are small enough to fill in the first quarter.
  return servingPrepared(prepare, (serving) => measure(figures, serving, minutes), "--port", "0", "--cache", "16MB");
}
