/** The ranker of `bench:serve`, and the synthetic clicks that it learns from. */
import { writeFile } from "node:fs/promises";
import { Random } from "../../core/random.js";
import { relation } from "../../core/schema.js";
import { type Graph, type Model, trainRanker } from "../../index.js";
import { GraphView } from "../../sampling/graph-view.js";
import { rowOf } from "../../tasks/recall/events.js";
import { readEdges } from "../../tasks/recall/histories.js";
import { COMMUNITIES } from "../power-law.js";
import { anyItem, anyUser } from "./shape.js";

const random = new Random("ranking");

/** Users click more on the items of their own community, and on phones. */
function impression(): string {
  const [user, item, isPhone] = [anyUser(), anyItem(), random.below(2)];
  const chance = 0.1 + 0.1 * isPhone + 0.5 * Number((Number(user) - Number(item)) % COMMUNITIES === 0);
  return `${user},${item},${isPhone ? "phone" : "desk"},${Number(random.uniform() < chance)}`;
}

/** A sample whose edge the towers have learned would have them trained again. */
async function unwatched(graph: Graph, rows: string[]): Promise<string[]> {
  const idsAt = (column: number): string[] => rows.map((row) => row.split(",")[column]);
  const items = await graph.indexesOf("item", idsAt(1));
  const view = new GraphView(graph, { node: "user", edges: ["watch"], strategy: "uniform" });
  const watched = await readEdges(view, relation(graph.schema, "watch"), await graph.indexesOf("user", idsAt(0)));
  return rows.filter((_, at) => !rowOf(watched, at).includes(items[at]));
}

export async function trainClicks(graph: Graph, models: string, samples: string): Promise<Model> {
  const rows = await unwatched(graph, Array.from({ length: 50_000 }, impression));
  await writeFile(samples, ["user,item,device,label", ...rows].join("\n"));
  const features = ["item", "device", "user.*", "item.degree.^watch", "match.videos"];
  return trainRanker(graph, { samples, features, model: "wide_deep", rounds: 2, models });
}
