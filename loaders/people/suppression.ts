/** Opt-outs: putting people on a store's suppression list, taking them off, and asking whether they are on it. */
import { setImmediate } from "node:timers/promises";
import { type Fingerprint, FingerprintSet } from "../../core/fingerprints.js";
import { SuppressionList } from "../../storage/suppression-list.js";
import type { IdList } from "./id-list.js";
import { printOf, TYPE } from "./identifiers.js";
import { type ReadOptions, type RowCounts, readList } from "./lists.js";
import type { People, Person } from "./people.js";

/** The list also notes the node types whose ids it holds, since the user 42 is not the artist 42. */
const markOf = (type: string): Fingerprint => printOf(TYPE, type);

/** Whether a person is on the list as of the call; or nothing, where the list is empty. */
export async function suppressionTest(people: People): Promise<((person: Person) => boolean) | undefined> {
  const listed = await SuppressionList.of(people.graph.store).read();
  if (listed.size === 0) return undefined;
  const marked = people.graph.schema.nodes.filter(({ name }) => listed.has(markOf(name)));
  // Where the graph has none of those types, one was renamed, and it may be this.
  const idsCount = marked.length === 0 || marked.some(({ name }) => name === people.type);
  return ({ prints, placeholders, ids }) =>
    prints.some((print) => listed.has(print) && (idsCount || !ids.includes(print))) ||
    placeholders.some((print) => listed.has(print));
}

export interface SuppressionChange {
  rows: RowCounts;
  /** The users of the graph whom the rows name. */
  users: number;
  /** After a removal: those of them who are still kept out, since they share a key with an account on the list. */
  remaining?: number;
}

export interface ChangeOptions extends Pick<ReadOptions, "allowUnmatched" | "progress"> {
  /** Takes the people off the list. */
  remove?: boolean;
}

async function countListed(people: People, batches: AsyncIterable<Int32Array> | Int32Array[]): Promise<number> {
  const isListed = await suppressionTest(people);
  if (!isListed) return 0;
  const personsOf = people.linker();
  let count = 0;
  for await (const nodes of batches) {
    count += (await personsOf(nodes)).filter(isListed).length;
    // A server counts too, and has other calls to answer.
    await setImmediate();
  }
  return count;
}

/** How many users of the graph the list keeps out. */
export const countSuppressed = (people: People): Promise<number> =>
  countListed(people, people.graph.scanNodes(people.type));

/** Rows that the graph lacks are kept too, for the day that it has them. */
export async function changeSuppression(
  people: People,
  list: IdList,
  { remove, ...options }: ChangeOptions = {},
): Promise<SuppressionChange> {
  // One account's consent does not lift the opt-out of another that shares its phone.
  const { rows, nodes, prints } = await readList(people, list, {
    ...options,
    purpose: "exclusions",
    isLiteral: remove,
  });
  const suppressed = SuppressionList.of(people.graph.store);
  if (remove) {
    await suppressed.remove(prints);
    return { rows, users: nodes.length, remaining: await countListed(people, [nodes]) };
  }
  await suppressed.add(FingerprintSet.of(BigUint64Array.of(markOf(people.type))));
  await suppressed.add(prints);
  return { rows, users: nodes.length };
}
