/** The lists section of `bench:serve`: what a filter, diversity and a long history add to a request. It times the process's CPU, with no transport. */
import { existsSync } from "node:fs";
import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { writeAtomically } from "../../core/atomic-file.js";
import { Random } from "../../core/random.js";
import { applyUpdates, loadGraph, openGraph, openScenes, saveModel, trainRecall } from "../../index.js";
import { type Figures, log, median } from "../figures.js";
import { WORK } from "../places.js";

const ITEMS = process.argv.includes("--small") ? 10_000 : 40_000;
const USERS = ITEMS / 2;
const GENRES = 20;
const EVENTS = { usual: 10, regular: 500_000 };
const START = Date.UTC(2025, 0, 1);
const ROUNDS = { warm: 4, timed: 7, requests: 40 };
const random = new Random("lists");

/** A user keeps to one genre nine times in ten. */
function itemFor(user: number): number {
  const genre = random.below(10) > 0 ? user % GENRES : random.below(GENRES);
  return GENRES * Math.floor((random.uniform() ** 2 * ITEMS) / GENRES) + genre;
}

/** The regular joins the store after training. */
async function trainedShop(): Promise<string> {
  const directory = join(WORK, `lists-${ITEMS}`);
  if (existsSync(directory)) return directory;
  log(`Training recall on a synthetic log of ${ITEMS} items`);
  await writeAtomically(directory, async (draft) => {
    await mkdir(draft);
    const [store, models, file] = ["store", "models", "graph.yaml"].map((name) => join(draft, name));
    const write = (name: string, rows: string[]): Promise<void> => writeFile(join(draft, name), rows.join("\n"));
    const event = (user: string, taste: number): string =>
      `${user},${itemFor(taste)},${START + random.below(1e7) * 1000}`;
    const item = (_: unknown, at: number): string => `${at},g${at % GENRES},${random.below(1000)}`;
    const events = Array.from({ length: USERS * EVENTS.usual }, (_, at) => event(`${at % USERS}`, at % USERS));
    await write("items.csv", ["id,genre,price", ...Array.from({ length: ITEMS }, item)]);
    await write("events.csv", ["src,dst,at"].concat(events));
    const nodes = { user: {}, item: { file: "items.csv", features: { genre: "category", price: "number" } } };
    const edges = { watch: { from: "user", to: "item", file: "events.csv", time: "at" } };
    await writeFile(file, JSON.stringify({ nodes, edges }));
    await loadGraph(file, { store });
    const graph = await openGraph(store);
    const model = await trainRecall(graph, { target: "watch", rounds: 1 });
    await saveModel(model, "videos", { models }).finally(() => model.close().then(() => graph.close()));
    const regular = Array.from({ length: EVENTS.regular }, () => event("regular", 0));
    await write("events.csv", ["src,dst,at"].concat(events, regular));
    await loadGraph(file, { store });
  });
  return directory;
}

export async function lists(figures: Figures, directory: string): Promise<void> {
  const site = await trainedShop();
  const store = join(directory, "lists");
  await cp(join(site, "store"), store, { recursive: true });
  const scenes = { plain: { recall: "videos" }, varied: { recall: "videos", diversity: { by: "genre", most: 2 } } };
  const served = await openScenes({ store, models: join(site, "models"), config: { scenes }, threads: 1 });
  const anyUser = (): string => String(random.below(USERS));
  const watch = (src: string) =>
    ({ op: "upsert", edge: "watch", src, dst: `${itemFor(0)}`, time: Date.now() }) as const;
  const ask = (more: object) => (): Promise<unknown> => served.recommend({ scene: "plain", user: anyUser(), ...more });
  const calls: [name: string, call: () => Promise<unknown>, bound?: number][] = [
    ["a plain request", ask({})],
    ["a filter that 1 item in 1,000 meets", ask({ where: "price == 7" }), 2],
    ["a filter that 1 item in 20 meets", ask({ where: "price < 50" }), 2],
    ["diversity by genre", ask({ scene: "varied" })],
    [`a user with ${EVENTS.regular} events`, ask({ user: "regular" })],
  ];
  const cpuOf = async (call: () => Promise<unknown>, count: number): Promise<number> => {
    const start = process.cpuUsage();
    for (let at = 0; at < count; at++) await call().then(() => setImmediate());
    const { user, system } = process.cpuUsage(start);
    return (user + system) / count / 1000;
  };
  // The calls take turns, so that a busy machine slows them alike.
  const times = calls.map((): number[] => []);
  const afterEvent: number[] = [];
  try {
    for (let round = 0; round < ROUNDS.warm + ROUNDS.timed; round++) {
      for (const [at, [, call]] of calls.entries()) {
        await applyUpdates(
          Array.from({ length: ROUNDS.requests }, () => watch(anyUser())),
          { store },
        );
        times[at].push(await cpuOf(call, ROUNDS.requests));
      }
      await applyUpdates([watch("regular")], { store });
      afterEvent.push(await cpuOf(ask({ user: "regular" }), 1));
    }
  } finally {
    await served.close();
  }
  const [plain, ...others] = times.map((each) => median(each.slice(ROUNDS.warm)));
  figures.add(`lists from ${ITEMS} items, a plain request: CPU ms`, plain);
  for (const [at, [name, , bound]] of calls.slice(1).entries())
    figures.add(`${name}: CPU over a plain request's`, others[at] / plain, bound ? "<=" : undefined, bound);
  figures.add("that user, just after another event: CPU ms", median(afterEvent.slice(ROUNDS.warm)));
}
