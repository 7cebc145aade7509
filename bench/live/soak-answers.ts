/** What every model of the shop says, asked in the same way of a server and of the library. */
import { formatTime } from "../../core/time.js";
import { type Graph, type GraphkinClient, openGraph } from "../../index.js";
import type { Request } from "../../serving/requests.js";
import { ServedModel } from "../../serving/served-model.js";
import { openVersion } from "../../tasks/tasks.js";
import { NODE_SCORERS, RANKER, RECALLER } from "./soak-site.js";

export interface Answerer {
  score(request: Request<"score">): Promise<unknown>;
  recall(request: Request<"recall">): Promise<unknown>;
  predict(request: Request<"predict">): Promise<unknown>;
}

export interface Questions {
  users: string[];
  items: string[];
  time: number;
}

/** Sums in another order give the last digits of a 32-bit float differently. */
const TOLERANCE = 1e-4;

const isCancelled = (): boolean => false;

export const servedBy = (client: GraphkinClient): Answerer => ({
  score: async (request) => (await client.score(request)).scores,
  recall: async (request) => (await client.recall(request)).items,
  predict: async (request) => (await client.predict(request)).scores,
});

/** Loads the shop's models, as a server would. */
export async function openAnswerer(
  graph: Graph,
  options: { models: string; cacheBytes?: number; preloads?: boolean },
): Promise<Answerer & { close(): Promise<unknown> }> {
  const all: Record<string, ServedModel> = {};
  for (const name of [...NODE_SCORERS, RECALLER, RANKER])
    all[name] = new ServedModel(await openVersion(graph, name, options), graph);
  return {
    score: ({ model, ids }) => all[model].score(ids, isCancelled),
    recall: (request) => all[request.model].recall(request, isCancelled),
    predict: async (request) => (await all[request.model].predict(request, isCancelled)).scores,
    close: () => Promise.all(Object.values(all).map(({ open }) => open.model.close())),
  };
}

/** Each request, under a name for it. */
export function requestsOf(answerer: Answerer, { users, items, time }: Questions): Map<string, () => Promise<unknown>> {
  const requests = new Map<string, () => Promise<unknown>>();
  for (const model of NODE_SCORERS) requests.set(model, () => answerer.score({ model, ids: users }));
  const ways = [{}, { channel: "gnn" }, { where: "price > 40" }];
  for (const [at, user] of users.entries()) {
    const way = ways[at % ways.length];
    requests.set(`${RECALLER} for ${user} ${JSON.stringify(way)}`, () =>
      answerer.recall({ model: RECALLER, user, top: 10, ...way }),
    );
  }
  const context = { time: formatTime(time) };
  for (const user of users.slice(0, 3))
    requests.set(`${RANKER} for ${user}`, () => answerer.predict({ model: RANKER, user, items, context }));
  return requests;
}

export async function answersOf(answerer: Answerer, questions: Questions): Promise<Record<string, unknown>> {
  const requests = [...requestsOf(answerer, questions)];
  return Object.fromEntries(await Promise.all(requests.map(async ([name, ask]) => [name, await ask()])));
}

/** The answers of a graph and models that have only just been opened, as `graphkin predict` opens them. */
export async function freshAnswers(
  store: string,
  models: string,
  questions: Questions,
): Promise<Record<string, unknown>> {
  const graph = await openGraph(store);
  try {
    const answerer = await openAnswerer(graph, { models });
    return await answersOf(answerer, questions).finally(answerer.close);
  } finally {
    await graph.close();
  }
}

function isSame(a: unknown, b: unknown): boolean {
  if (typeof a === "number" && typeof b === "number") return Math.abs(a - b) <= TOLERANCE * Math.max(1, Math.abs(b));
  // gRPC spells out the flags and the lists that are not set.
  const spelled = (value: unknown): unknown => (Array.isArray(value) && value.length === 0 ? false : (value ?? false));
  if (!(a instanceof Object && b instanceof Object)) return spelled(a) === spelled(b);
  return Object.keys({ ...a, ...b }).every((key) => isSame(Reflect.get(a, key), Reflect.get(b, key)));
}

/** A line for each answer that differs. */
export function differences(served: Record<string, unknown>, fresh: Record<string, unknown>): string[] {
  return Object.keys(fresh)
    .filter((name) => !isSame(served[name], fresh[name]))
    .map((name) => `${name}: served ${JSON.stringify(served[name])}, fresh ${JSON.stringify(fresh[name])}`);
}
