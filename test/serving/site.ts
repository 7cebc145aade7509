import { join } from "node:path";
import { afterAll } from "vitest";
import { writeLiveRooms } from "../../examples/live-rooms.js";
import { GraphkinClient, loadGraph, saveModel, serve, trainLookalike, trainRecall } from "../../index.js";
import { folder, reading } from "../fixtures.js";

export const SEEDS = Array.from({ length: 30 }, (_, at) => `u${15 * at}`);

/** The live-room example in a store, with the recall model `rooms` and the lookalike model `fans`. */
export async function prepareSite(address = undefined) {
  const directory = folder();
  const [store, models] = [address ?? join(directory, ".graphkin/store"), join(directory, ".graphkin/models")];
  const files = await writeLiveRooms(directory, 600);
  await loadGraph(files.graph, { store });
  await reading(store, async (graph) => {
    const rooms = await trainRecall(graph, { target: "visit", eligible: 'status == "live"', hidden: 8, rounds: 4 });
    const fans = await trainLookalike(graph, { seeds: SEEDS, model: "sage", hidden: 8, edges: ["friend"] });
    for (const [name, model] of Object.entries({ rooms, fans }))
      await saveModel(model, name, { models }).finally(() => model.close());
  });
  return { directory, store, models, ...files };
}

const closers = [];
afterAll(() => Promise.all(closers.splice(0).map((close) => close())));

export function callers({ port, grpcPort }, options = {}) {
  const client = new GraphkinClient({ servers: [`127.0.0.1:${grpcPort}`], ...options });
  closers.push(() => client.close());
  const post = async (call, body, headers = {}) => {
    const response = await fetch(`http://127.0.0.1:${port}/v1/${call}`, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const lines = (await response.text())
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    return { status: response.status, body: lines[0], lines };
  };
  return { client, post, url: `http://127.0.0.1:${port}` };
}

/** Serves a site until the test file ends. */
export async function servingSite({ store, models }, options = {}, clientOptions = {}) {
  const server = await serve({ store, models, port: 0, grpcPort: 0, ...options });
  closers.push(() => server.close());
  return { server, ...callers(server, clientOptions) };
}

/** Calls `request` from several loops until `work` ends. Any failure fails it. */
export async function underLoad(request, work) {
  let isDone = false;
  const replies = [];
  const loops = [0, 1, 2].map(async () => {
    while (!isDone) replies.push(await request(replies.length));
  });
  await Promise.all([work().finally(() => (isDone = true)), ...loops]);
  return replies;
}
