/** Optimistic read-modify-write, for many nodes at once. */
import { setTimeout } from "node:timers/promises";
import { TornRead } from "./edge-tree.js";
import type { KeyValues, Slot, Write } from "./key-values.js";

/**
 * It yields the slots that it wants read, and gets them back filled, with `after` the same as `before`. It returns
 * what to write. If another writer gets there first, it runs again from the start.
 */
export type Job = () => Generator<Slot[], Write>;

/** Past this many, a part that does not match its head is damaged, and not just busy. */
const MAX_TORN = 50;
const LANES = 3;

export const slotOf = (table: string, key: Buffer): Slot => ({ table, key, before: undefined, after: undefined });

/** Sets what a slot should become. The same bytes again are no change. */
export function replace(slot: Slot, bytes: Buffer | undefined): void {
  slot.after = bytes && slot.before?.equals(bytes) ? slot.before : bytes;
}

async function fill(records: KeyValues, wanted: Map<string, Slot[]>): Promise<void> {
  const reads = [...wanted].map(async ([table, slots]) => {
    const values = await records.get(
      table,
      slots.map(({ key }) => key),
    );
    for (let at = 0; at < slots.length; at++) slots[at].before = slots[at].after = values[at];
  });
  await Promise.all(reads);
}

/** Runs jobs until each has been committed. For a server they go in slices, so that one is worked out while it handles another. */
export async function transact(records: KeyValues, all: readonly Job[]): Promise<void> {
  const { sliceSize = all.length } = records;
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < all.length) {
      next += sliceSize;
      await commitAll(records, all.slice(next - sliceSize, next));
    }
  };
  // Every lane ends before a failure is passed on, or a write could land after its caller had moved on.
  const lanes = Array.from({ length: LANES }, lane);
  await Promise.allSettled(lanes);
  await Promise.all(lanes);
}

/** Undefined where the job must start again. */
function advance(steps: ReturnType<Job>, attempt: number): IteratorResult<Slot[], Write> | undefined {
  try {
    return steps.next();
  } catch (error) {
    if (!(error instanceof TornRead) || attempt >= MAX_TORN) throw error;
    return undefined;
  }
}

function want(wanted: Map<string, Slot[]>, slots: readonly Slot[]): void {
  for (const slot of slots) wanted.get(slot.table)?.push(slot) ?? wanted.set(slot.table, [slot]);
}

/** One record that stays as it is needs no proof that it was read whole. */
const needsCommit = ({ slots }: Write): boolean => slots.length > 1 || slots[0]?.before !== slots[0]?.after;

/** Runs jobs side by side, so that each step of them all is one batched read. */
async function commitAll(records: KeyValues, all: readonly Job[]): Promise<void> {
  for (let jobs = all, attempt = 0; jobs.length > 0; attempt++) {
    if (attempt > 1) await setTimeout(Math.random() * Math.min(50, attempt));
    const writes: Write[] = [];
    const writers: Job[] = [];
    const again: Job[] = [];
    const running: (ReturnType<Job> | undefined)[] = jobs.map((job) => job());
    for (let left = jobs.length; left > 0; ) {
      const wanted = new Map<string, Slot[]>();
      for (let at = 0; at < jobs.length; at++) {
        const steps = running[at];
        if (!steps) continue;
        const step = advance(steps, attempt);
        if (step && !step.done) {
          want(wanted, step.value);
          continue;
        }
        running[at] = undefined;
        left--;
        if (!step) again.push(jobs[at]);
        else if (needsCommit(step.value)) writers[writes.push(step.value) - 1] = jobs[at];
      }
      await fill(records, wanted);
    }
    const done = await records.commit(writes, true);
    jobs = [...again, ...writers.filter((_, at) => !done[at])];
  }
}

/** Writes each slot apart from the others, with no second try. Says which were as they had been read. */
export const commitEach = (records: KeyValues, slots: readonly Slot[]): Promise<boolean[]> =>
  records.commit(slots.map((slot) => ({ slots: [slot] })));

/** A job that changes one record. */
export function changing(table: string, key: Buffer, change: (before: Buffer | undefined) => Buffer | undefined): Job {
  return function* () {
    const slot = slotOf(table, key);
    yield [slot];
    slot.after = change(slot.before);
    return { slots: [slot] };
  };
}

/** Changes one record atomically, and returns what it became. */
export async function amend(
  records: KeyValues,
  table: string,
  key: Buffer,
  change: (before: Buffer | undefined) => Buffer,
): Promise<Buffer | undefined> {
  let after: Buffer | undefined;
  const remember = (before: Buffer | undefined): Buffer => {
    after = change(before);
    return after;
  };
  await transact(records, [changing(table, key, remember)]);
  return after;
}

/** Adds to a decimal counter that starts at `start`, and returns its new value. */
export async function increase(
  records: KeyValues,
  table: string,
  key: Buffer,
  start: number,
  amount: number,
): Promise<number> {
  return Number(
    await amend(records, table, key, (before) => Buffer.from(String(Number(before?.toString() ?? start) + amount))),
  );
}
