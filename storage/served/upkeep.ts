/** Passes over all that is kept of what was served: to delete what has expired, to erase, and to copy. */
import type { ServedRecords, TableName, Typed } from "./records.js";
import { type Change, recordKey, type ServedStore } from "./served-store.js";

const TABLES = ["lists", "rings", "users", "arms", "waiting", "queues"] as const;
const SWEEP = recordKey();
const SWEEP_INTERVAL = 6 * 36e5;

export type IsErased = (type: string, id: string) => boolean;

/** Returns how many records `change` altered. Those that have expired are deleted. */
async function rewrite<Table extends TableName>(
  served: ServedStore,
  table: Table,
  change: (record: ServedRecords[Table]) => ServedRecords[Table] | undefined,
): Promise<number> {
  const unlessGone: Change<Table> = (record) => record && change(record);
  let count = 0;
  for await (const page of served.scan(table)) {
    const due = page.filter(([, record]) => !record || change(record) !== record);
    await Promise.all(due.map(([key]) => served.amend(table, key, unlessGone)));
    count += due.filter(([, record]) => record).length;
  }
  return count;
}

async function isEmpty(served: ServedStore): Promise<boolean> {
  for (const table of TABLES) for await (const _ of served.scan(table)) return false;
  return true;
}

/** Deletes the expired records, unless some process has lately done so. Returns a stamp that changes with each sweep. */
export async function sweepServed(served: ServedStore): Promise<number | undefined> {
  const last = await served.read("sweeps", SWEEP);
  if (last || (await isEmpty(served))) return last?.until;
  for (const table of TABLES) await rewrite(served, table, (record) => record);
  const until = Date.now() + SWEEP_INTERVAL;
  await served.amend("sweeps", SWEEP, () => ({ until }));
  return until;
}

/** An erased user's records go whole. An erased item leaves those of others. Returns whether there were any. */
export async function eraseServed(served: ServedStore, isErased: IsErased): Promise<boolean> {
  const verdicts = new Map<string, boolean>();
  const remains = ({ types }: Typed, item: string): boolean => {
    const key = `${types.item} ${item}`;
    if (!verdicts.has(key)) verdicts.set(key, !isErased(types.item, item));
    return verdicts.get(key) as boolean;
  };
  const lists = await rewrite(served, "lists", (list) => {
    if (isErased(list.types.user, list.user)) return undefined;
    const stays = (item: string): boolean => remains(list, item);
    if (list.items.every(({ id }) => stays(id)) && (list.session ?? []).every(stays)) return list;
    return {
      ...list,
      session: list.session?.filter(stays),
      items: list.items.map((item) => (stays(item.id) ? item : { ...item, id: "" })),
      events: list.events.filter(({ item }) => stays(item)),
    };
  });
  const users = await rewrite(served, "users", (history) => {
    if (isErased(history.types.user, history.user)) return undefined;
    const stays = ([item]: [string, ...unknown[]]): boolean => remains(history, item);
    if (history.seen.every(stays) && history.explored.every(stays)) return history;
    return { ...history, seen: history.seen.filter(stays), explored: history.explored.filter(stays) };
  });
  const arms = await rewrite(served, "arms", (record) => {
    const left = record.arms.filter(([item]) => remains(record, item));
    return left.length === record.arms.length ? record : { ...record, arms: left };
  });
  const waiting = await rewrite(served, "waiting", (record) => {
    const { types, feedback } = record;
    const namesErased =
      types.users.some((type) => isErased(type, feedback.user)) ||
      types.items.some((type) => isErased(type, feedback.item));
    return namesErased ? undefined : record;
  });
  // Even with nothing found: an overwritten record, or one that a killed pass deleted, may still be in a file.
  await served.purge();
  return lists + users + arms + waiting > 0;
}

/** Of two records with one key, that which expires later is kept. */
export async function copyServed(from: ServedStore, to: ServedStore): Promise<void> {
  for (const table of TABLES)
    for await (const page of from.scan(table))
      await Promise.all(
        page.map(
          ([key, record]) =>
            record && to.amend(table, key, (before) => (before && before.until >= record.until ? before : record)),
        ),
      );
  // So that the next pass of erasure looks at what has come.
  await to.amend("sweeps", SWEEP, () => undefined);
}
