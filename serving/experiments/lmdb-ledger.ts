/**
 * `experiments.mdb`, in the store's directory. It has one table of text:
 *
 *     catalogue             see catalogue.ts
 *     SALT open             there while the experiment takes writes
 *     SALT total FIELD      a number
 *     SALT user KEY         see user-record.ts
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { open, type RootDatabase } from "lmdb";
import type { Ledger, RecordWrite } from "./ledger.js";

const REMOVED_AT_ONCE = 2000;

const within = (prefix: string): { start: string; end: string } => ({ start: `${prefix} `, end: `${prefix}!` });

/** Its transactions wait for other writers, and for the disk, on a thread of their own. */
export class LmdbLedger implements Ledger {
  private readonly path: string;
  private file?: RootDatabase<string, string>;

  constructor(directory: string) {
    this.path = join(directory, "experiments.mdb");
  }

  /** The first experiment makes the file, so a server that has none writes nothing. */
  async catalogue(): Promise<string | undefined> {
    return this.file || existsSync(this.path) ? this.table.get("catalogue") : undefined;
  }

  swapCatalogue(before: string | undefined, after: string): Promise<boolean> {
    const { table } = this;
    return table.transaction(() => {
      if (table.get("catalogue") !== before) return false;
      table.putSync("catalogue", after);
      return true;
    });
  }

  async begin(salt: string): Promise<void> {
    await this.table.put(`${salt} open`, "");
  }

  async records(salt: string, keys: readonly string[]): Promise<(string | undefined)[]> {
    const { table } = this;
    return keys.map((key) => table.get(`${salt} user ${key}`));
  }

  write(salt: string, writes: readonly RecordWrite[]): Promise<RecordWrite[]> {
    const { table } = this;
    return table.transaction(() => {
      if (!table.doesExist(`${salt} open`)) return [];
      const [beaten, sums] = [[] as RecordWrite[], new Map<string, number>()];
      for (const write of writes) {
        const key = `${salt} user ${write.key}`;
        if (table.get(key) !== write.before) beaten.push(write);
        else {
          table.putSync(key, write.after);
          for (const [field, amount] of write.changes) sums.set(field, (sums.get(field) ?? 0) + amount);
        }
      }
      for (const [field, amount] of sums) {
        const key = `${salt} total ${field}`;
        table.putSync(key, String(Number(table.get(key) ?? 0) + amount));
      }
      return beaten;
    });
  }

  async fields(salt: string): Promise<[string, number][]> {
    const range = within(`${salt} total`);
    return [...this.table.getRange(range)].map(({ key, value }) => [key.slice(range.start.length), Number(value)]);
  }

  async seal(salt: string): Promise<void> {
    await this.table.remove(`${salt} open`);
    await this.clear(`${salt} user`);
  }

  remove(salt: string): Promise<void> {
    return this.clear(`${salt} total`);
  }

  async close(): Promise<void> {
    await this.file?.close();
  }

  /** The table as it is now. Reads otherwise share a snapshot until the next turn of the event loop. */
  private get table(): RootDatabase<string, string> {
    this.file ??= open<string, string>({ path: this.path, encoding: "string", overlappingSync: false });
    this.file.resetReadTxn();
    return this.file;
  }

  private async clear(prefix: string): Promise<void> {
    for (;;) {
      const { table } = this;
      const keys = [...table.getKeys({ ...within(prefix), limit: REMOVED_AT_ONCE })];
      if (keys.length === 0) return;
      await Promise.all(keys.map((key) => table.remove(key)));
    }
  }
}
