/** The rules that belong to an audience, as plain data to save with it. They hold fingerprints, and no id or key. */

import { hash } from "node:crypto";
import { z } from "zod";
import { bytesOf, FingerprintCollector } from "../../core/fingerprints.js";
import { bytesShape } from "../../core/shapes.js";
import { decodeRecord, encodeRecord } from "../../storage/record-codec.js";
import { type IdLists, listsOf } from "./id-list.js";
import { type MatchedList, type ReadOptions, readList, rowCountsShape } from "./lists.js";
import type { People, Person } from "./people.js";

const FORMAT = 1;

const listRuleShape = z.object({
  /** A `control` list has the members of the control group, under the keys that they had. */
  kind: z.enum(["seeds", "negatives", "exclusions", "control"]),
  name: z.string().optional(),
  rows: rowCountsShape.optional(),
  /** The bytes of a `FingerprintSet`. */
  prints: bytesShape,
});
export type ListRule = z.output<typeof listRuleShape>;

export const rulesShape = z.object({
  lists: z.array(listRuleShape),
  /** The share of ids that are in the control group. */
  holdout: z.number().optional(),
});
export type Rules = z.output<typeof rulesShape>;

export const ruleOf = (kind: ListRule["kind"], { name, rows, prints }: MatchedList): ListRule => ({
  kind,
  name,
  rows,
  prints: bytesOf(prints.values),
});

/** It depends on the id alone, so a user stays in the control group across runs, reloads and campaigns. */
export function isInControl(id: string, holdout: number): boolean {
  return Number.parseInt(hash("sha256", `graphkin holdout\n${id}`).slice(0, 8), 16) < holdout * 2 ** 32;
}

/** For each person, those of their accounts that are in the control group by their own ids. */
export async function controlAccounts(
  { graph, type }: People,
  persons: readonly Person[],
  holdout: number,
): Promise<number[][]> {
  const ids = await graph.idsOf(type, Int32Array.from(persons.flatMap(({ accounts }) => accounts)));
  let next = 0;
  return persons.map(({ accounts }) => accounts.filter(() => isInControl(ids[next++], holdout)));
}

/** A list of the people whose accounts these are. It leaves out those who have nothing but an id. */
export async function ruleOfNodes(
  kind: ListRule["kind"],
  people: People,
  batches: AsyncIterable<Int32Array> | Int32Array[],
): Promise<ListRule> {
  const personsOf = people.linker();
  const prints = new FingerprintCollector();
  const added = new Set<Person>();
  for await (const nodes of batches) {
    for (const person of await personsOf(nodes)) {
      if (person.prints.length > 1 && !added.has(person)) prints.add(person.prints);
      if (person.accounts.length > 1) added.add(person);
    }
  }
  return { kind, prints: bytesOf(prints.finish().values) };
}

async function* controlNodes({ graph, type }: People, holdout: number): AsyncGenerator<Int32Array> {
  for await (const nodes of graph.scanNodes(type)) {
    const ids = await graph.idsOf(type, nodes);
    yield nodes.filter((_, at) => isInControl(ids[at], holdout));
  }
}

export interface RuleOptions extends Pick<ReadOptions, "match" | "allowUnmatched" | "progress"> {
  exclude?: IdLists;
  holdout?: number;
}

/** `rules`, with more exclusions and perhaps a larger control group. No rule is ever loosened. */
export async function tightened(people: People, rules: Rules, options: RuleOptions): Promise<Rules> {
  const { exclude, holdout = 0, ...reading } = options;
  const lists = [...rules.lists];
  for (const list of listsOf(exclude))
    lists.push(ruleOf("exclusions", await readList(people, list, { ...reading, purpose: "exclusions" })));
  if (holdout <= (rules.holdout ?? 0)) return { ...rules, lists };
  // A member's address must stay out even when their account is gone.
  return { holdout, lists: [...lists, await ruleOfNodes("control", people, controlNodes(people, holdout))] };
}

/** A record of the rules, and of whatever else `head` holds. */
export function encodeRules({ lists, holdout }: Rules, head: object = {}): Buffer {
  const described = lists.map(({ prints: _, ...list }) => list);
  return encodeRecord(
    FORMAT,
    { ...head, holdout, lists: described },
    lists.map(({ prints }) => prints),
  );
}

export function decodeRules<Head = object>(what: string, bytes: Buffer): { rules: Rules; head: Head } {
  const { head, arrays } = decodeRecord<Head & Rules>(what, FORMAT, bytes);
  const lists = head.lists.map((list, at) => ({ ...list, prints: arrays[at] }));
  return { rules: { lists, holdout: head.holdout }, head };
}
