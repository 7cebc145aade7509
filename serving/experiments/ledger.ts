/** Where experiments are kept: with the graph's store, and apart from its generations, so that a load leaves them alone. */
import { addRow, type Totals } from "./user-record.js";

/** A user's record as it was read and as it should become, and what that adds to the totals. */
export interface RecordWrite {
  key: string;
  before?: string;
  after: string;
  changes: [field: string, amount: number][];
}

/** An experiment is named by its salt. Every operation is safe to repeat. */
export interface Ledger {
  catalogue(): Promise<string | undefined>;
  /** False, if the catalogue is no longer `before`. */
  swapCatalogue(before: string | undefined, after: string): Promise<boolean>;
  /** Lets an experiment take writes. */
  begin(salt: string): Promise<void>;
  records(salt: string, keys: readonly string[]): Promise<(string | undefined)[]>;
  /** Each write happens whole or not at all. Returns those whose records had changed; once sealed, it does nothing. */
  write(salt: string, writes: readonly RecordWrite[]): Promise<RecordWrite[]>;
  /** The totals, in parts that add up. */
  fields(salt: string): Promise<[field: string, amount: number][]>;
  /** Ends the writes, and deletes the users' records. */
  seal(salt: string): Promise<void>;
  /** Deletes the totals of a sealed experiment. */
  remove(salt: string): Promise<void>;
  close(): Promise<void>;
}

/** A field is one number of a row: `ROW/PLACE`. */
export const fieldsOf = (totals: Totals): RecordWrite["changes"] =>
  [...totals].flatMap(([name, row]) =>
    row.flatMap((amount, at): RecordWrite["changes"] => (amount === 0 ? [] : [[`${name}/${at}`, amount]])),
  );

export function totalsOf(fields: RecordWrite["changes"]): Totals {
  const totals: Totals = new Map();
  for (const [field, amount] of fields) {
    const [name, place] = field.split("/");
    addRow(totals, name, [...new Array(Number(place)).fill(0), amount]);
  }
  return totals;
}
