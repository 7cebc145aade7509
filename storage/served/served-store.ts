import { hash } from "node:crypto";
import { closing } from "../../core/closing.js";
import { coalesced } from "../../core/coalesce.js";
import { checkFormat } from "../../core/errors.js";
import { amendRecords, type Ledger } from "../ledger/ledger.js";
import { openLedger } from "../ledger/open-ledger.js";
import type { ServedRecords, TableName } from "./records.js";

const FORMAT = 1;

/** It may be called more than once, and must leave `before` as it is. Returning that itself writes nothing. */
export type Change<Table extends TableName> = (
  before: ServedRecords[Table] | undefined,
) => ServedRecords[Table] | undefined;

export const recordKey = (...parts: (string | number)[]): string => hash("sha256", JSON.stringify(parts)).slice(0, 24);

/** Nothing, for one that has expired. */
function decode<Table extends TableName>(text: string | undefined): ServedRecords[Table] | undefined {
  if (text === undefined) return undefined;
  const record = JSON.parse(text);
  checkFormat("The record of what was served", record.format, FORMAT);
  return record.until > Date.now() ? record : undefined;
}

function changed(before: string | undefined, changes: readonly Change<TableName>[]): string | undefined {
  const found = decode(before);
  const record = changes.reduce((each, change) => change(each), found);
  return record && (record === found ? before : JSON.stringify({ format: FORMAT, ...record }));
}

/** The records of records.ts, in the ledger `served`, which any number of processes share. It opens nothing until it is used. */
export class ServedStore {
  private opening?: Promise<Ledger>;
  private waiting = new Map<TableName, Map<string, Change<TableName>[]>>();
  private readonly flush = coalesced(() => this.writeWaiting());

  /** `address` is the graph store's. */
  constructor(private readonly address: string) {}

  static use<T>(address: string, work: (served: ServedStore) => Promise<T>): Promise<T> {
    return closing(new ServedStore(address), work);
  }

  async read<Table extends TableName>(table: Table, key: string): Promise<ServedRecords[Table] | undefined> {
    const [text] = await (await this.ledger()).records(table, [key]);
    return decode<Table>(text);
  }

  /** Changes a record atomically. When it returns, every process sees the change. Calls at the same moment share a write. */
  amend<Table extends TableName>(table: Table, key: string, change: Change<Table>): Promise<void> {
    const changes = this.waiting.get(table) ?? new Map();
    this.waiting.set(table, changes.set(key, [...(changes.get(key) ?? []), change]));
    return this.flush();
  }

  /** In pages. A record that has expired has only its key. */
  async *scan<Table extends TableName>(table: Table): AsyncGenerator<[string, ServedRecords[Table] | undefined][]> {
    for await (const { records } of (await this.ledger()).dump(table))
      if (records.length > 0) yield records.map(([key, text]) => [key, decode<Table>(text)]);
  }

  /** Takes what has been overwritten or deleted off the disk. */
  async purge(): Promise<void> {
    await (await this.ledger()).purge();
  }

  async close(): Promise<void> {
    await (await this.opening?.catch(() => undefined))?.close();
  }

  private ledger(): Promise<Ledger> {
    this.opening ??= openLedger(this.address, "served").catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    });
    return this.opening;
  }

  private async writeWaiting(): Promise<void> {
    const { waiting } = this;
    this.waiting = new Map();
    const ledger = await this.ledger();
    for (const [table, changes] of waiting)
      await amendRecords(ledger, table, [...changes.keys()], (key, before) => changed(before, changes.get(key) ?? []));
  }
}
