export const LOG_BYTES = 32 << 20;
export const FILE_BYTES = 64 << 20;
/** With this many logs, writers wait for the merger. */
export const MAX_LOGS = 5;

export interface LsmOptions {
  /** Whether a table's keys, which then have four bytes or more, are kept in order. It must never change. */
  isOrdered(table: string): boolean;
  /** The size at which a log is sealed, and at which a run goes on in another file. */
  logBytes?: number;
  fileBytes?: number;
}
