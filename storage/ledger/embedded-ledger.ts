/** A ledger of a store in a directory; see tables.ts. */
import type { Tables, Transaction } from "../lsm/lsm.js";
import type { Entry } from "../lsm/record.js";
import { LEDGERS, type Ledger, type LedgerName, type LedgerPart, type RecordWrite } from "./ledger.js";
import { LedgerFolder } from "./ledger-folder.js";
import { CATALOGUE, keyBytes, META, openKey, recordsTable, totalsTable } from "./tables.js";

const PAGE = 4000;

const textsOf = (tables: Tables | undefined, table: string, keys: readonly Buffer[]): (string | undefined)[] =>
  tables?.get(table, keys).map((value) => value?.toString()) ?? keys.map(() => undefined);

function addToTotals(transaction: Transaction, table: string, changes: RecordWrite["changes"]): void {
  const sums = new Map<string, number>();
  for (const [field, amount] of changes) sums.set(field, (sums.get(field) ?? 0) + amount);
  for (const [field, amount] of sums) {
    const key = Buffer.from(field);
    const [total = 0] = textsOf(transaction, totalsTable(table), [key]);
    transaction.put(totalsTable(table), key, Buffer.from(String(Number(total) + amount)));
  }
}

function* pagesOf(tables: Tables | undefined, table: string): Generator<Entry[]> {
  for (let from: Buffer | undefined; ; ) {
    const page = tables?.scan(recordsTable(table), { from, limit: PAGE }) ?? [];
    if (page.length === 0) return;
    from = Buffer.concat([page[page.length - 1].key, Buffer.of(0)]);
    yield page;
  }
}

export class EmbeddedLedger implements Ledger {
  private readonly folder: LedgerFolder;
  private readonly isStrict: boolean;

  constructor(store: string, name: LedgerName) {
    this.isStrict = LEDGERS[name].isStrict;
    this.folder = new LedgerFolder(store, name);
  }

  async catalogue(): Promise<string | undefined> {
    return textsOf(await this.folder.forReading(), META, [CATALOGUE])[0];
  }

  swapCatalogue(before: string | undefined, after: string): Promise<boolean> {
    return this.change((transaction) => {
      if (textsOf(transaction, META, [CATALOGUE])[0] !== before) return false;
      transaction.put(META, CATALOGUE, Buffer.from(after));
      return true;
    });
  }

  begin(table: string): Promise<void> {
    return this.change((transaction) => transaction.put(META, openKey(table), Buffer.alloc(0)));
  }

  async records(table: string, keys: readonly string[]): Promise<(string | undefined)[]> {
    return textsOf(await this.folder.forReading(), recordsTable(table), keys.map(keyBytes));
  }

  write(table: string, writes: readonly RecordWrite[]): Promise<RecordWrite[]> {
    return this.change((transaction) => {
      if (this.isStrict && textsOf(transaction, META, [openKey(table)])[0] === undefined) return [];
      const keys = writes.map(({ key }) => keyBytes(key));
      const found = textsOf(transaction, recordsTable(table), keys);
      const won = writes.filter(({ before }, at) => found[at] === before);
      for (const { key, after } of won)
        transaction.put(recordsTable(table), keyBytes(key), after === undefined ? after : Buffer.from(after));
      addToTotals(
        transaction,
        table,
        won.flatMap(({ changes }) => changes),
      );
      return writes.filter(({ before }, at) => found[at] !== before);
    });
  }

  async fields(table: string): Promise<[string, number][]> {
    const entries = (await this.folder.forReading())?.scan(totalsTable(table)) ?? [];
    return entries.map(({ key, value }) => [key.toString(), Number(value.toString())]);
  }

  async seal(table: string): Promise<void> {
    await this.change((transaction) => transaction.put(META, openKey(table), undefined));
    let hadRecords = false;
    for (const page of pagesOf(await this.folder.forReading(), table)) {
      hadRecords = true;
      await this.change((transaction) => {
        for (const { key } of page) transaction.put(recordsTable(table), key, undefined);
      });
    }
    if (hadRecords) await this.purge();
  }

  remove(table: string): Promise<void> {
    return this.change((transaction) => {
      for (const { key } of transaction.scan(totalsTable(table))) transaction.put(totalsTable(table), key, undefined);
    });
  }

  async *dump(table: string): AsyncGenerator<LedgerPart> {
    yield { records: [], fields: await this.fields(table) };
    for (const page of pagesOf(await this.folder.forReading(), table))
      yield { records: page.map(({ key, value }) => [key.toString("hex"), value.toString()]), fields: [] };
  }

  restore(table: string, { records, fields }: LedgerPart): Promise<void> {
    return this.change((transaction) => {
      for (const [key, text] of records) transaction.put(recordsTable(table), keyBytes(key), Buffer.from(text));
      addToTotals(transaction, table, fields);
    });
  }

  async purge(): Promise<void> {
    if (await this.folder.forReading()) await (await this.folder.forWriting()).settle({ isWhole: true });
  }

  close(): Promise<void> {
    return this.folder.close();
  }

  private async change<T>(work: (transaction: Transaction) => T): Promise<T> {
    const lsm = await this.folder.forWriting();
    const result = await lsm.transaction(work);
    if (this.isStrict) await lsm.confirm();
    return result;
  }
}
