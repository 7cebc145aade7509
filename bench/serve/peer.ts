/** The peer of `bench:serve`: the same networks in PyG, behind Python's gRPC server. */
import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { range } from "../../core/arrays.js";
import { loadModel, openGraph, type RecallModel } from "../../index.js";
import { ROOT } from "../places.js";
import { powerLawGraph } from "../power-law.js";
import { pygPython } from "../speed/python.js";
import { calling, type Serving, SHAPE, trainedSite } from "./site.js";

export async function servingPeer<T>(directory: string, work: (serving: Serving) => Promise<T>): Promise<T> {
  const [site, python] = [await trainedSite(), await pygPython()];
  // An index's speed depends on how its vectors lie, so the peer searches the trained ones.
  const graph = await openGraph(join(site, "store"));
  const model = (await loadModel(graph, "towers", { models: join(site, "models") })) as RecallModel;
  await writeFile(
    join(directory, "items.f32"),
    (await model.embeddings("item", range(0, graph.nodeCount("item")))).values,
  );
  await model.close();
  await graph.close();
  const args = [join(ROOT, "bench/serve/pyg_server.py"), join(ROOT, "proto"), dirname(await powerLawGraph(SHAPE))];
  return calling(
    directory,
    (port) => [python, ...args, String(SHAPE.nodes), String(SHAPE.features), String(port)],
    work,
  );
}
