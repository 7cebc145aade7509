import { GraphkinError } from "../core/errors.js";
import type { KeyValues } from "./key-values.js";
import { type Counts, type GraphMeta, META_KEY, META_TABLE, nodeCountKey } from "./tables.js";
import { amend } from "./transaction.js";

function decodeMeta(bytes: Buffer | undefined): GraphMeta {
  if (bytes) return JSON.parse(bytes.toString());
  throw new GraphkinError(
    "incompatible",
    "The store has lost its schema.",
    "Restore it from a backup, or load the graph into a new store.",
  );
}

export async function readMeta(records: KeyValues): Promise<GraphMeta> {
  return decodeMeta((await records.get(META_TABLE, [META_KEY]))[0]);
}

/** Changes the stored record atomically, and returns it. */
export async function amendMeta(records: KeyValues, change: (meta: GraphMeta) => void): Promise<GraphMeta> {
  const bytes = await amend(records, META_TABLE, META_KEY, (before) => {
    const meta = decodeMeta(before);
    change(meta);
    return Buffer.from(JSON.stringify(meta));
  });
  return decodeMeta(bytes);
}

/** The counts of the build, with what updates have added. */
export async function readCounts(records: KeyValues, { counts }: GraphMeta): Promise<Counts> {
  const types = Object.keys(counts.nodes);
  const [claimed, tallies] = await Promise.all([records.get(META_TABLE, types.map(nodeCountKey)), records.tallies()]);
  return {
    nodes: Object.fromEntries(types.map((type, at) => [type, Number(claimed[at]?.toString() ?? counts.nodes[type])])),
    edges: Object.fromEntries(
      Object.entries(counts.edges).map(([name, count]) => [name, count + (tallies[`edges:${name}`] ?? 0)]),
    ),
  };
}
