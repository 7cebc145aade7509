import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { writeAtomically } from "../core/atomic-file.js";
import type { GraphFile } from "../loaders/graph/graph-file.js";
import { literal, Workspace } from "../loaders/tables/workspace.js";
import { log } from "./figures.js";
import { WORK } from "./places.js";

export interface PowerLaw {
  nodes: number;
  edges: number;
  /** The length of each node's vector of uniform noise; 0 for none. */
  features: number;
  /** Adds this many items, and as many edges `watch` to them as there are friendships. */
  items?: number;
}

/** Node `id` is in community `id % COMMUNITIES`. */
export const COMMUNITIES = 20;

/**
 * A synthetic undirected graph whose degrees follow a power law with exponent 2.5 (Chung and Lu), and half of whose edges
 * stay within a community. Ids are shuffled, so that hubs are not neighbours in memory. Returns the path of its graph.yaml.
 */
export async function powerLawGraph({ nodes, edges, features, items }: PowerLaw): Promise<string> {
  const directory = join(WORK, `power-law-${nodes}-${edges}-${features}${items ? `-${items}` : ""}`);
  if (existsSync(directory)) return join(directory, "graph.yaml");
  log(`Generating a synthetic graph of ${nodes} nodes and ${edges} edges`);
  const uniform = (...parts: string[]): string =>
    `(hash(concat_ws(' ', ${parts.join(", ")})) / 18446744073709551616.0)`;
  const member = (salt: string, count: number, skew = 3): string =>
    `(floor(pow(${uniform("i", salt)}, ${skew}) * ${count})::bigint * 7919 % ${count})`;
  const pairsOf = (a: string, other: string): string => {
    const ends = `select ${a} as a, ${other} as other, ${uniform("i", "'c'")} < 0.5 as stays from range(${Math.round(edges * 1.05)}) t(i)`;
    return `select a, case when stays then other // ${COMMUNITIES} * ${COMMUNITIES} + a % ${COMMUNITIES} else other end as b from (${ends})`;
  };
  await writeAtomically(directory, async (draft) => {
    await mkdir(draft);
    await Workspace.use(async (workspace) => {
      const write = (name: string, rows: string): Promise<unknown> =>
        workspace.run(
          `set memory_limit = '4GB'; copy (from (${rows}) order by hash(concat(a, ' ', b)) limit ${edges}) to ${literal(join(draft, name))}`,
        );
      const friends = pairsOf(member("'a'", nodes), member("'b'", nodes));
      await write(
        "friends.csv",
        `select distinct least(a, b) as a, greatest(a, b) as b from (${friends}) where a <> b`,
      );
      if (items)
        await write(
          "watches.csv",
          `select distinct a, b from (${pairsOf(member("'d'", nodes, 2), member("'e'", items))})`,
        );
      const vector =
        features > 0 ? `, list_transform(range(${features}), lambda j: (${uniform("i", "j")} - 0.5)::float) as x` : "";
      await workspace.run(
        `copy (select i as id ${vector} from range(${nodes}) t(i)) to ${literal(join(draft, "users.parquet"))}`,
      );
    }, draft);
    const ends = { from: "user", src: "a", dst: "b" };
    const graph: GraphFile = {
      nodes: {
        user: { file: "users.parquet", features: features > 0 ? { x: "vector" } : {} },
        ...(items && { item: {} }),
      },
      edges: {
        friend: { ...ends, to: "user", undirected: true, file: "friends.csv" },
        ...(items && { watch: { ...ends, to: "item", file: "watches.csv" } }),
      },
    };
    await writeFile(join(draft, "graph.yaml"), JSON.stringify(graph));
  });
  return join(directory, "graph.yaml");
}
