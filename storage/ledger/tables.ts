/**
 * An embedded ledger in the log-structured engine. Its values are text:
 *
 *     meta           "catalogue"     see catalogue-text.ts
 *                    "open TABLE"    there while the table takes writes
 *     totals TABLE   FIELD           a number
 *     users TABLE    KEY, as bytes   a record
 */
import type { LsmOptions } from "../lsm/options.js";

export const META = "meta";
export const CATALOGUE = Buffer.from("catalogue");

export const openKey = (table: string): Buffer => Buffer.from(`open ${table}`);
export const totalsTable = (table: string): string => `totals ${table}`;
export const recordsTable = (table: string): string => `users ${table}`;
export const keyBytes = (key: string): Buffer => Buffer.from(key, "hex");

/** Every server holds the log in memory, so it is kept shorter than the graph's. */
export const LEDGER_OPTIONS: LsmOptions = { isOrdered: (table) => table.startsWith("users "), logBytes: 8 << 20 };
