import type { Matrix } from "../../tensor/matrix.js";

/** The rows from `start` up to `end`. */
export interface Span {
  start: number;
  end: number;
}

/** All that inference knows of other processes: that each computes some of the rows. A batch job gives it a `Team`. */
export interface Workers {
  readonly size: number;
  readonly rank: number;
  /** Has every row of `output` written. `write` writes those from `start` up to `end`. */
  fill(topic: string, output: Rows, write: (start: number, end: number) => Promise<void>): Promise<void>;
  /** `values` has `rows` rows, and each worker has written its span of them, by rank. Afterwards each has all of those. */
  share(topic: string, values: ArrayBufferView, rows: number, spans: readonly Span[]): void;
  /** Gives each worker, by rank, its own bytes. Returns those that each had for this one. */
  deal(topic: string, parts: readonly Uint8Array[]): Promise<Uint8Array[]>;
}

export type Rows = Pick<Matrix, "rows"> & { values: ArrayBufferView };

export const ALONE: Workers = {
  size: 1,
  rank: 0,
  fill: (_, output, write) => write(0, output.rows),
  share() {},
  deal: async (_, parts) => [...parts],
};
