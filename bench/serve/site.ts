/** The graph and the models that `bench:serve` serves. Each is made once, and later runs reuse it. */
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { writeAtomically } from "../../core/atomic-file.js";
import { GraphkinClient, loadGraph, openGraph, Registry, saveModel, trainLookalike, trainRecall } from "../../index.js";
import { log } from "../figures.js";
import { COMMAND, WORK } from "../places.js";
import { powerLawGraph } from "../power-law.js";
import { freePort, HOST, Server } from "../services/server.js";
import { trainClicks } from "./clicks.js";
import { Sender } from "./sender.js";
import { SHAPE, seedsIn } from "./shape.js";

/** `fans` is a GraphSAGE lookalike, `videos` the default recall, and `ctr` a Wide & Deep ranker. Delete one to have it trained again. */
export async function trainedSite(): Promise<string> {
  const directory = join(WORK, `serve-${SHAPE.nodes}`);
  const store = join(directory, "store");
  const models = join(directory, "models");
  await mkdir(directory, { recursive: true });
  if (!existsSync(store))
    await writeAtomically(store, async (draft) => void (await loadGraph(await powerLawGraph(SHAPE), { store: draft })));
  const graph = await openGraph(store);
  const jobs = {
    fans: () => trainLookalike(graph, { seeds: seedsIn(0, 1000), model: "sage", edges: ["friend"] }),
    videos: () => trainRecall(graph, { target: "watch", rounds: 1 }),
    ctr: () => trainClicks(graph, models, join(directory, "impressions.csv")),
  };
  const trained = await Registry.use(models, (registry) => registry.list());
  for (const [name, train] of Object.entries(jobs)) {
    if (trained.some((each) => each.name === name)) continue;
    log(`Training ${name}`);
    const model = await train();
    await saveModel(model, name, { models }).finally(() => model.close());
  }
  await graph.close();
  return directory;
}

export interface Serving {
  client: GraphkinClient;
  /** For load. */
  sender: Sender;
  server: Server;
}

/** Runs a gRPC server while `work` calls it. */
export async function calling<T>(
  directory: string,
  command: (port: number) => string[],
  work: (serving: Serving) => Promise<T>,
): Promise<T> {
  const port = await freePort();
  const server = await new Server(port, directory, command(port)).start(600);
  const client = new GraphkinClient({ servers: [`${HOST}:${port}`] });
  const sender = new Sender(`${HOST}:${port}`);
  try {
    return await work({ client, sender, server });
  } finally {
    client.close();
    sender.close();
    await server.stop();
  }
}

/** Runs `graphkin serve`, just started, on a copy of the site in the server's directory. */
export async function serving<T>(args: string[], work: (serving: Serving) => Promise<T>): Promise<T> {
  const site = await trainedSite();
  const directory = await mkdtemp(join(WORK, "serving-"));
  try {
    for (const name of ["store", "models"])
      await cp(join(site, name), join(directory, ".graphkin", name), { recursive: true });
    const main = [process.execPath, COMMAND];
    return await calling(
      directory,
      (port) => [...main, "serve", "--port", "0", "--grpc-port", `${port}`, ...args],
      work,
    );
  } finally {
    await rm(directory, { recursive: true });
  }
}
