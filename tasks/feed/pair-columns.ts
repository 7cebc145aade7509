/**
 * What a user and an item have to do with each other, by each attribute A of the items.
 *
 *     pair.A         categories and tokens: the mean share of the item's that the user's latest items have
 *                    numbers: the item's, less the mean of theirs
 *     pair.last.A    the same, of the very latest item alone
 *     pair.same.A    where users have an A too: the share of the item's that is the user's own, or the difference
 */

import { type AttributeValue, nodeType, type Relation, type Schema } from "../../core/schema.js";
import { termsOf } from "../../features/terms.js";
import type { Graph } from "../../graph-store/graph.js";
import { NodeColumns } from "../../graph-store/node-columns.js";

const LATEST = 50;
const COMPARABLE = ["number", "category", "tokens"];

interface PairColumn {
  name: string;
  /** The attribute's place among the item's; and what it is compared with: so many of the latest items, or the user's own. */
  place: number;
  against: { latest: number } | { own: number };
}

export function pairColumns(schema: Schema, { from, to, edge }: Relation): PairColumn[] {
  const ofUsers = nodeType(schema, from).attributes;
  return nodeType(schema, to).attributes.flatMap(({ name, kind }, place) => {
    if (!COMPARABLE.includes(kind)) return [];
    const columns: PairColumn[] = [{ name: `pair.${name}`, place, against: { latest: LATEST } }];
    if (edge.timed) columns.push({ name: `pair.last.${name}`, place, against: { latest: 1 } });
    const own = ofUsers.findIndex(
      (each) =>
        each.name === name && COMPARABLE.includes(each.kind) && (each.kind === "number") === (kind === "number"),
    );
    if (own >= 0) columns.push({ name: `pair.same.${name}`, place, against: { own } });
    return columns;
  });
}

/** NaN stands for no value. */
function compare(values: readonly AttributeValue[], others: readonly AttributeValue[]): Float32Array {
  const known = others.filter((other) => other !== null);
  const counts = new Map<string, number>();
  let total = 0;
  for (const other of known) {
    if (typeof other === "number") total += other;
    for (const term of new Set(termsOf("tokens", other))) counts.set(term, (counts.get(term) ?? 0) + 1);
  }
  return Float32Array.from(values, (value) => {
    if (typeof value === "number") return value - total / known.length;
    const terms = termsOf("tokens", value);
    return terms.reduce((shared, term) => shared + (counts.get(term) ?? 0), 0) / terms.length / known.length;
  });
}

export interface Pairs {
  /** -1 for a stranger. */
  user: number;
  /** The user's items, the latest first. */
  history: Int32Array;
  items: Int32Array;
  time: number;
}

/** A value for each item in each of `pairColumns`, from the attributes as they were at the time. */
export async function readPairs(
  graph: Graph,
  target: Relation,
  { user, history, items, time }: Pairs,
): Promise<Map<string, Float32Array>> {
  const columns = pairColumns(graph.schema, target);
  if (columns.length === 0) return new Map();
  const timesOf = ({ length }: ArrayLike<number>): Float64Array => new Float64Array(length).fill(time);
  const read = (some: Int32Array): Promise<AttributeValue[][]> =>
    NodeColumns.of(graph, target.to).attributesAsOf(some, timesOf(some));
  const readsUser = user >= 0 && columns.some(({ against }) => "own" in against);
  const [offered, had, users] = await Promise.all([
    read(items),
    read(history.subarray(0, LATEST)),
    readsUser ? graph.attributesAsOf(target.from, Int32Array.of(user), timesOf([user])) : [],
  ]);
  return new Map(
    columns.map(({ name, place, against }) => {
      const others =
        "own" in against ? users.map((row) => row[against.own]) : had.slice(0, against.latest).map((row) => row[place]);
      const values = offered.map((row) => row[place]);
      return [name, compare(values, others)];
    }),
  );
}
