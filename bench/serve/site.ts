/** The graph and the models that `bench:serve` serves. */
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { range } from "../../core/arrays.js";
import { writeAtomically } from "../../core/atomic-file.js";
import { Random } from "../../core/random.js";
import { GraphkinClient, loadGraph, openGraph, saveModel, trainLookalike, trainRecall } from "../../index.js";
import { log } from "../figures.js";
import { ROOT, WORK } from "../places.js";
import { COMMUNITIES, powerLawGraph } from "../power-law.js";
import { freePort, HOST, Server } from "../services/server.js";

export const SHAPE = { nodes: 1_000_000, edges: 10_000_000, features: 16, items: 100_000 };
const random = new Random("serve");

export const anyUser = (): string => String(random.below(SHAPE.nodes));

export const seedsIn = (community: number, count: number): string[] =>
  Array.from(random.choose(range(0, SHAPE.nodes / COMMUNITIES), count), (at) => String(at * COMMUNITIES + community));

/** Trains once: `videos` has every channel of recall, `towers` the GNN alone, and `fans` is a GraphSAGE lookalike. */
export async function trainedSite(): Promise<string> {
  const directory = join(WORK, "serve");
  if (existsSync(directory)) return directory;
  const file = await powerLawGraph(SHAPE);
  await writeAtomically(directory, async (draft) => {
    await mkdir(draft);
    const [store, models] = ["store", "models"].map((name) => join(draft, name));
    await loadGraph(file, { store });
    const graph = await openGraph(store);
    const jobs = {
      fans: () => trainLookalike(graph, { seeds: seedsIn(0, 1000), model: "sage", edges: ["friend"] }),
      towers: () => trainRecall(graph, { target: "watch", rounds: 1, channels: ["gnn"] }),
      videos: () => trainRecall(graph, { target: "watch", rounds: 1 }),
    };
    for (const [name, train] of Object.entries(jobs)) {
      log(`Training ${name}`);
      const model = await train();
      await saveModel(model, name, { models }).finally(() => model.close());
    }
    await graph.close();
  });
  return directory;
}

export interface Serving {
  client: GraphkinClient;
  server: Server;
}

/** Runs a gRPC server while `work` calls it. */
export async function calling<T>(
  directory: string,
  command: (port: number) => string[],
  work: (serving: Serving) => Promise<T>,
): Promise<T> {
  const port = await freePort();
  const server = await new Server(port, directory, command(port)).start();
  const client = new GraphkinClient({ servers: [`${HOST}:${port}`] });
  try {
    return await work({ client, server });
  } finally {
    client.close();
    await server.stop();
  }
}

/** Runs `graphkin serve`, just started, on a copy of the site in the server's directory. */
export async function serving<T>(args: string[], work: (serving: Serving) => Promise<T>): Promise<T> {
  const site = await trainedSite();
  const directory = await mkdtemp(join(WORK, "serving-"));
  try {
    await cp(site, join(directory, ".graphkin"), { recursive: true });
    const main = [process.execPath, join(ROOT, "dist/cli/main.js")];
    return await calling(
      directory,
      (port) => [...main, "serve", "--port", "0", "--grpc-port", `${port}`, ...args],
      work,
    );
  } finally {
    await rm(directory, { recursive: true });
  }
}
