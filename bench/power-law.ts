import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { writeAtomically } from "../core/atomic-file.js";
import { literal, Workspace } from "../loaders/tables/workspace.js";
import { log } from "./figures.js";
import { WORK } from "./places.js";

export interface PowerLaw {
  nodes: number;
  edges: number;
  /** The length of each node's vector of uniform noise; 0 for none. */
  features: number;
}

/** Node `id` is in community `id % COMMUNITIES`. */
export const COMMUNITIES = 20;

/**
 * A synthetic undirected graph whose degrees follow a power law with exponent 2.5 (Chung and Lu), and half of whose edges
 * stay within a community. Ids are shuffled, so that hubs are not neighbours in memory. Returns the path of its graph.yaml.
 */
export async function powerLawGraph({ nodes, edges, features }: PowerLaw): Promise<string> {
  const directory = join(WORK, `power-law-${nodes}-${edges}-${features}`);
  if (existsSync(directory)) return join(directory, "graph.yaml");
  log(`Generating a synthetic graph of ${nodes} nodes and ${edges} edges`);
  const uniform = (...parts: string[]): string =>
    `(hash(concat_ws(' ', ${parts.join(", ")})) / 18446744073709551616.0)`;
  const members = nodes / COMMUNITIES;
  const member = (salt: string): string =>
    `(floor(pow(${uniform("i", salt)}, 3) * ${nodes})::bigint * 7919 % ${nodes})`;
  const ends = `select ${member("'a'")} as a, ${member("'b'")} as other, ${uniform("i", "'c'")} < 0.5 as stays from range(${Math.round(edges * 1.05)}) t(i)`;
  const pairs = `select a, case when stays then other // ${COMMUNITIES} % ${members} * ${COMMUNITIES} + a % ${COMMUNITIES} else other end as b from (${ends})`;
  await writeAtomically(directory, async (draft) => {
    await mkdir(draft);
    await Workspace.use(async (workspace) => {
      const distinct = `select distinct least(a, b) as a, greatest(a, b) as b from (${pairs}) where a <> b`;
      await workspace.run(
        `set memory_limit = '4GB'; copy (from (${distinct}) order by hash(concat(a, ' ', b)) limit ${edges}) to ${literal(join(draft, "friends.csv"))}`,
      );
      const vector =
        features > 0 ? `, list_transform(range(${features}), lambda j: (${uniform("i", "j")} - 0.5)::float) as x` : "";
      await workspace.run(
        `copy (select i as id ${vector} from range(${nodes}) t(i)) to ${literal(join(draft, "users.parquet"))}`,
      );
    }, draft);
    const user = `{ file: users.parquet${features > 0 ? ", features: { x: vector }" : ""} }`;
    await writeFile(
      join(draft, "graph.yaml"),
      `nodes:\n  user: ${user}\nedges:\n  friend: { from: user, to: user, undirected: true, file: friends.csv, src: a, dst: b }\n`,
    );
  });
  return join(directory, "graph.yaml");
}
