/**
 * Each node's place in the graph is a vector of length 1, or zeros for a node with no edges. Only its direction is stored:
 * 64 signed bytes, scaled so that the largest is ±127. Saved models hold these, so this is a stored format.
 */
import type * as tf from "@tensorflow/tfjs-core";
import { requireAddon } from "../../core/addon.js";
import { Matrix } from "../../tensor/matrix.js";
import { plannedTensor } from "../../tensor/plan/recorder.js";

export const POSITION_WIDTH = 64;

interface PositionsAddon {
  pickPositions(stored: Uint8Array, rows: Int32Array, out: Float32Array): void;
}

const addon = requireAddon<PositionsAddon>();

/** Writes the directions of `vectors` to the rows from `first` on. */
export function writePositions({ rows, values }: Matrix, positions: Uint8Array, first: number): void {
  const codes = positions.subarray(first * POSITION_WIDTH, (first + rows) * POSITION_WIDTH);
  for (let start = 0; start < values.length; start += POSITION_WIDTH) {
    let largest = 0;
    for (let at = start; at < start + POSITION_WIDTH; at++)
      if (Math.abs(values[at]) > largest) largest = Math.abs(values[at]);
    const scale = largest > 0 ? 127 / largest : 0;
    for (let at = start; at < start + POSITION_WIDTH; at++) codes[at] = Math.floor(values[at] * scale + 0.5);
  }
}

/** Stored positions as a table. */
export class Positions {
  readonly columns = POSITION_WIDTH;
  private readonly codes: Int8Array;

  constructor(private readonly stored: Uint8Array) {
    this.codes = new Int8Array(stored.buffer, stored.byteOffset, stored.length);
  }

  /** `pickRows` as a tensor. A plan does the reading itself, off the event loop. */
  gather(rows: Int32Array): tf.Tensor2D {
    const pick = (later: PositionsAddon, out: Float32Array): void => later.pickPositions(this.stored, rows, out);
    return plannedTensor([rows.length, POSITION_WIDTH], pick) ?? this.pickRows(rows).tensor();
  }

  pickRows(rows: ArrayLike<number>): Matrix {
    const { codes } = this;
    const picked = new Matrix(rows.length, POSITION_WIDTH);
    const { values } = picked;
    if (addon && rows instanceof Int32Array) {
      addon.pickPositions(this.stored, rows, values);
      return picked;
    }
    for (let row = 0; row < rows.length; row++) {
      const start = rows[row] * POSITION_WIDTH;
      let squares = 0;
      for (let at = 0; at < POSITION_WIDTH; at++) squares += codes[start + at] * codes[start + at];
      const scale = squares > 0 ? 1 / Math.sqrt(squares) : 0;
      for (let at = 0; at < POSITION_WIDTH; at++) values[row * POSITION_WIDTH + at] = codes[start + at] * scale;
    }
    return picked;
  }
}
