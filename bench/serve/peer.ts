/** The peer of `bench:serve`: the same networks in PyG, behind Python's gRPC server. */
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { range } from "../../core/arrays.js";
import { loadModel, openGraph, type RecallModel } from "../../index.js";
import { ROOT } from "../places.js";
import { powerLawGraph } from "../power-law.js";
import { pygPython } from "../speed/python.js";
import { SHAPE } from "./shape.js";
import { calling, type Serving, trainedSite } from "./site.js";

/** An index's speed depends on how its vectors lie, so the peer searches the trained ones. */
async function writeVectors(site: string, path: string): Promise<void> {
  const graph = await openGraph(join(site, "store"));
  const model = (await loadModel(graph, "videos", { models: join(site, "models") })) as RecallModel;
  await writeFile(path, (await model.embeddings("item", range(0, graph.nodeCount("item")))).values);
  await model.close();
  await graph.close();
}

export async function servingPeer<T>(work: (serving: Serving) => Promise<T>): Promise<T> {
  const site = await trainedSite();
  const python = await pygPython();
  const directory = join(site, "peer");
  await mkdir(directory, { recursive: true });
  if (!existsSync(join(directory, "items.f32"))) await writeVectors(site, join(directory, "items.f32"));
  const args = [join(ROOT, "bench/serve/pyg_server.py"), join(ROOT, "proto"), dirname(await powerLawGraph(SHAPE))];
  return calling(
    directory,
    (port) => [python, ...args, String(SHAPE.nodes), String(SHAPE.features), String(port)],
    work,
  );
}
