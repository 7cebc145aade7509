/** `npm start`: the main job, on a synthetic graph. */
import { join, resolve } from "node:path";
import { loadGraph, openGraph, runLookalike } from "../index.js";
import { writeSocialGraph } from "./social-graph.js";

const directory = join(".graphkin", "example");
const store = join(directory, "store");

const files = await writeSocialGraph(directory);
const { nodes, edges } = await loadGraph(files.graph, { store });
console.log(`Loaded a synthetic graph of ${nodes.user} users and ${edges.friend} friendships from ${files.graph}.`);

const graph = await openGraph(store);
const result = await runLookalike(graph, {
  seeds: files.seeds,
  top: 500,
  explain: true,
  out: join(directory, "audience.csv"),
});
await graph.close();
console.log(`${result.verdict}\nAudience: ${resolve(result.audience)}\nReport: ${resolve(result.report)}`);
