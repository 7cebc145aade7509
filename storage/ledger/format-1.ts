/** Release 0.1.0 kept the ledger in one LMDB table, under `catalogue`, `SALT open`, `SALT total FIELD` and `SALT user KEY`. */
import { open, type RootDatabase } from "lmdb";
import { buildLsm } from "../lsm/builder.js";
import type { Tables } from "../lsm/lsm.js";
import { CATALOGUE, keyBytes, LEDGER_OPTIONS, META, openKey, recordsTable, totalsTable } from "./tables.js";

function placeOf(oldKey: string): [table: string, key: Buffer] {
  const [salt, kind, name] = oldKey.split(" ");
  if (kind === "user") return [recordsTable(salt), keyBytes(name)];
  if (kind === "total") return [totalsTable(salt), Buffer.from(name)];
  return [META, kind === "open" ? openKey(salt) : CATALOGUE];
}

/** How the old keys of a table start, and how the rest of one is spelled. */
function spellingOf(table: string): { prefix: string; encoding: BufferEncoding } {
  const [kind, salt] = table.split(" ");
  if (kind === "users") return { prefix: `${salt} user `, encoding: "hex" };
  return { prefix: table === META ? "" : `${salt} total `, encoding: "utf8" };
}

const openOld = (path: string): RootDatabase<string, string> => open({ path, encoding: "string", readOnly: true });

/** Fills the empty `directory`. */
export async function convertLedger(file: string, directory: string): Promise<void> {
  const old = openOld(file);
  await buildLsm(directory, LEDGER_OPTIONS, (append) => {
    for (const entry of old.getRange()) {
      const [table, key] = placeOf(entry.key);
      append(table, [{ key, value: Buffer.from(entry.value) }]);
    }
  }).finally(() => old.close());
}

/** The catalogue, totals and records, for a disk on which the file cannot be converted. */
export function readInPlace(file: string): Tables & { close(): Promise<void> } {
  const old = openOld(file);
  return {
    get(table, keys) {
      const { prefix, encoding } = spellingOf(table);
      const texts = keys.map((key) => old.get(prefix + key.toString(encoding)));
      return texts.map((text) => (text === undefined ? undefined : Buffer.from(text)));
    },
    scan(table, { from, limit } = {}) {
      const { prefix, encoding } = spellingOf(table);
      const range = old.getRange({ start: prefix + (from?.toString(encoding) ?? ""), end: `${prefix}~`, limit });
      return [...range].map(({ key, value }) => ({ key: placeOf(key)[1], value: Buffer.from(value) }));
    },
    close: () => old.close(),
  };
}
