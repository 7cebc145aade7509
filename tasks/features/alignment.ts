import { batches, range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import type { AttributeValue } from "../../core/schema.js";
import type { Graph } from "../../graph-store/graph.js";
import type { Matrix } from "../../tensor/matrix.js";
import { rotate, rotationOf } from "../../tensor/rotation.js";

const FIT_NODES = 20_000;

/** Gives nodes' earlier values, and null for those that had none. */
export type EarlierValues = (nodes: Int32Array) => Promise<AttributeValue[]>;

/** Nothing, unless `earlier` has the feature stored. Nodes go by id, since a load renumbers them. */
export function earlierValues(earlier: Graph, graph: Graph, type: string, name: string): EarlierValues | undefined {
  const attributes = earlier.schema.nodes.find((each) => each.name === type)?.attributes ?? [];
  const place = attributes.findIndex((each) => each.name === name && each.derived);
  if (place < 0) return undefined;
  return async (nodes) => {
    const values: AttributeValue[] = [];
    for (const [batch] of batches(nodes, 4096)) {
      const old = await earlier.indexesOf(type, await graph.idsOf(type, batch));
      const known = old.filter((node) => node >= 0);
      const rows = (await earlier.attributesOf(type, known)).reverse();
      for (const node of old) values.push(node < 0 ? null : (rows.pop()?.[place] ?? null));
    }
    return values;
  };
}

/** In place: each community takes the number of the earlier one that it shares most with, if that is still free. */
export async function renumberLike(labels: Int32Array, count: number, earlier: EarlierValues): Promise<void> {
  const shared = new Map<string, { now: number; old: number; nodes: number }>();
  let unused = 0;
  for (const [node, value] of (await earlier(range(0, count))).entries()) {
    if (value === null) continue;
    const key = `${labels[node]} ${value}`;
    const pair = shared.get(key) ?? { now: labels[node], old: Number(value), nodes: 0 };
    shared.set(key, pair);
    pair.nodes++;
    unused = Math.max(unused, pair.old + 1);
  }
  const numbers = new Map<number, number>();
  const taken = new Set<number>();
  for (const { now, old } of [...shared.values()].sort((a, b) => b.nodes - a.nodes)) {
    if (numbers.has(now) || taken.has(old)) continue;
    numbers.set(now, old);
    taken.add(old);
  }
  for (const [node, label] of labels.entries()) {
    if (!numbers.has(label)) numbers.set(label, unused++);
    labels[node] = numbers.get(label) as number;
  }
}

/** In place. */
export async function rotateLike(vectors: Matrix, count: number, earlier: EarlierValues): Promise<void> {
  const { columns } = vectors;
  const nodes = new Random("alignment").places(count, FIT_NODES).sort();
  const pairs = (await earlier(nodes)).flatMap((old, at) =>
    old instanceof Float32Array && old.length === columns ? [[vectors.row(nodes[at]), old]] : [],
  );
  rotate(vectors, rotationOf(pairs, columns), count);
}
