/**
 * A generation of format 1 is one LMDB file, with a sub-database for each table. Its records are those of today, except
 * that the log's keys are its positions as text. It is converted, or where that cannot be done, read as it is.
 */

import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { type Database, open, type RootDatabase } from "lmdb";
import type { GraphkinError } from "../../core/errors.js";
import type { FileLock } from "../../core/file-lock.js";
import { buildLsm } from "../../storage/lsm/builder.js";
import { emptyGeneration } from "../empty-generation.js";
import type { ChangeLog, Entry, KeyValues } from "../key-values.js";
import { nodeKey } from "../tables.js";
import { MARKS, numbersOf, TABLE_OPTIONS, TALLIES } from "./generation.js";
import { LOG, LOG_ENDS, lastRecord, logKey } from "./log.js";

const ENCODINGS = { encoding: "binary", keyEncoding: "binary" } as const;

class LmdbFile {
  readonly root: RootDatabase<Buffer, Buffer>;
  private readonly tables = new Map<string, Database<Buffer, Buffer> | undefined>();

  constructor(readonly path: string) {
    this.root = open({ path, maxDbs: 1024, readOnly: true, ...ENCODINGS });
  }

  get names(): string[] {
    return [...this.root.getKeys()].map((key) => key.toString().replace(/\0$/, ""));
  }

  /** A table as it is now, if there is one. */
  table(name: string): Database<Buffer, Buffer> | undefined {
    const table = this.tables.get(name) ?? this.root.openDB<Buffer, Buffer>({ name, ...ENCODINGS });
    this.tables.set(name, table);
    this.root.resetReadTxn();
    return table;
  }
}

/** Writes today's files beside the LMDB file, in the place of any that an earlier try left. */
export async function convert(folder: string, path: string): Promise<void> {
  const clear = async (): Promise<void> => {
    for (const name of await readdir(folder)) if (/\.(run|log|json)$/.test(name)) await rm(join(folder, name));
  };
  await clear();
  const file = new LmdbFile(path);
  await buildLsm(folder, TABLE_OPTIONS, (append) => {
    for (const name of file.names) {
      let last: string | undefined;
      for (const { key, value } of file.table(name)?.getRange() ?? []) {
        if (name === LOG) last = key.toString();
        append(name, [{ key: last ? logKey(last) : key, value }]);
      }
      if (last) append(LOG_ENDS, [lastRecord(last)]);
    }
  })
    .catch((error: unknown) => clear().then(() => Promise.reject(error)))
    .finally(() => file.root.close());
}

/** Every write fails with `refusal`. */
export function readInPlace(generation: string, path: string, pin: FileLock, refusal: GraphkinError): KeyValues {
  const file = new LmdbFile(path);
  const refusing = emptyGeneration(refusal);
  const scan = (name: string, range = {}): Entry[] => [...(file.table(name)?.getRange(range) ?? [])];
  const log: ChangeLog = {
    ...refusing.log,
    read: async (after, limit) =>
      scan(LOG, { start: after === undefined ? undefined : Buffer.from(`${after}+`), limit }).map(({ key, value }) => ({
        position: key.toString(),
        bytes: value,
      })),
    last: async () => scan(LOG, { reverse: true, limit: 1 })[0]?.key.toString(),
  };
  return {
    ...refusing,
    generation,
    log,
    async get(name, keys) {
      const table = file.table(name);
      return keys.map((key) => table?.getBinary(key));
    },
    range: async (name, first, end) => scan(name, { start: nodeKey(first), end: nodeKey(end) }),
    all: async (name) => scan(name),
    tallies: async () => numbersOf(scan(TALLIES)),
    marks: async () => numbersOf(scan(MARKS)),
    bytes: async () => (await stat(path)).size,
    async confirm() {},
    async close() {
      await file.root.close();
      pin.release();
    },
  };
}
