/**
 * Many small records that servers change at once: texts in tables, under keys that are hashes in hex. A table also has
 * totals, which change with its records. A ledger is kept with the graph's store, and apart from its generations, so that
 * a load leaves it alone.
 */

/**
 * A strict ledger's table takes writes from `begin` to `seal`, and a write waits for the disk or the replicas. Any other's
 * always takes writes, which outlive a killed process.
 */
export const LEDGERS = {
  /** A table for each, named by its salt. */
  experiments: { isStrict: true },
  /** It is written on the way to a reply. */
  served: { isStrict: false },
};
export type LedgerName = keyof typeof LEDGERS;

/** A record as it was read and as it should become, and what that adds to the totals. No text stands for no record. */
export interface RecordWrite {
  key: string;
  before?: string;
  after?: string;
  changes: [field: string, amount: number][];
}

export interface LedgerPart {
  records: [key: string, text: string][];
  fields: RecordWrite["changes"];
}

/** Every operation is safe to repeat. */
export interface Ledger {
  catalogue(): Promise<string | undefined>;
  /** False, if the catalogue is no longer `before`. */
  swapCatalogue(before: string | undefined, after: string): Promise<boolean>;
  /** Lets a table take writes. */
  begin(table: string): Promise<void>;
  records(table: string, keys: readonly string[]): Promise<(string | undefined)[]>;
  /**
   * Each write happens whole or not at all. Returns those whose records had changed, which may be by this very write, if
   * its first reply was lost. Once sealed, it does nothing.
   */
  write(table: string, writes: readonly RecordWrite[]): Promise<RecordWrite[]>;
  /** The totals, in parts that add up. */
  fields(table: string): Promise<[field: string, amount: number][]>;
  /** Ends the writes, and deletes the records. */
  seal(table: string): Promise<void>;
  /** Deletes the totals of a sealed table. */
  remove(table: string): Promise<void>;
  /** A record that is there throughout comes once. What is written meanwhile may be in the records and not in the totals. */
  dump(table: string): AsyncIterable<LedgerPart>;
  /** Sets records and adds to the totals, of a table that has not begun. This alone is not safe to repeat. */
  restore(table: string, part: LedgerPart): Promise<void>;
  /** Takes what has been overwritten or deleted off the disk. */
  purge(): Promise<void>;
  close(): Promise<void>;
}

/** Changes each record atomically. `change` is called again for one that another process has changed meanwhile. */
export async function amendRecords(
  ledger: Ledger,
  table: string,
  all: readonly string[],
  change: (key: string, before: string | undefined) => string | undefined,
): Promise<void> {
  for (let keys = all; keys.length > 0; ) {
    const texts = await ledger.records(table, keys);
    const writes = keys
      .map((key, at) => ({ key, before: texts[at], after: change(key, texts[at]), changes: [] }))
      .filter(({ before, after }) => before !== after);
    keys = writes.length > 0 ? (await ledger.write(table, writes)).map(({ key }) => key) : [];
  }
}
