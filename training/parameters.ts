import * as tf from "@tensorflow/tfjs-core";
import { z } from "zod";
import { GraphkinError } from "../core/errors.js";
import { Random } from "../core/random.js";
import { Matrix, matrixShape } from "../tensor/matrix.js";
import { mustBeFinite } from "./divergence.js";

export interface Parameter {
  readonly name: string;
  value: tf.Tensor2D;
  /** An embedding table: a step reads and updates only the rows that its batch uses. */
  readonly sparse: boolean;
}

export type Weights = Record<string, Matrix>;
export const weightsShape = z.record(z.string(), matrixShape);

/** A model's trainable weights, by name. They start from `saved`, or else from the seed and their names. */
export class Parameters {
  readonly all: Parameter[] = [];

  constructor(
    private readonly seed: number,
    private readonly saved?: Weights,
    /** For weights that will never be trained: they are read where they are, and not copied. */
    private readonly isFrozen = false,
  ) {}

  /** A matrix that starts uniform within ±`spread`: by default, Glorot's. */
  matrix(name: string, rows: number, columns: number, spread = Math.sqrt(6 / (rows + columns))): Parameter {
    return this.add(name, rows, columns, spread, false);
  }

  table(name: string, rows: number, columns: number, spread: number): Parameter {
    return this.add(name, rows, columns, spread, true);
  }

  /** A copy of the weights. They are finite, so no model that has diverged is ever kept. */
  async snapshot(): Promise<Weights> {
    const weights = await Promise.all(this.all.map(({ value }) => Matrix.read(value)));
    for (const { values } of weights) mustBeFinite(values);
    return Object.fromEntries(this.all.map(({ name }, at) => [name, weights[at]]));
  }

  /** Takes the weights of a snapshot. */
  load(weights: Weights): void {
    for (const parameter of this.all) {
      const { rows, columns, values } = weights[parameter.name];
      parameter.value.dispose();
      parameter.value = tf.keep(tf.tensor2d(values.slice(), [rows, columns]));
    }
  }

  dispose(): void {
    tf.dispose(this.all.map(({ value }) => value));
  }

  private add(name: string, rows: number, columns: number, spread: number, sparse: boolean): Parameter {
    const saved = this.saved?.[name];
    const start = saved && this.isFrozen ? saved : new Matrix(rows, columns);
    if (this.saved) {
      if (saved?.rows !== rows || saved.columns !== columns) {
        throw new GraphkinError(
          "incompatible",
          `The model has no weight ${name} of ${rows} by ${columns}.`,
          "Use another version, or train again.",
        );
      }
      if (start !== saved) start.values.set(saved.values);
    } else if (spread > 0) {
      const random = new Random(this.seed, name);
      for (let at = 0; at < start.values.length; at++) start.values[at] = spread * (2 * random.uniform() - 1);
    }
    const parameter = { name, value: tf.keep(start.tensor()), sparse };
    this.all.push(parameter);
    return parameter;
  }
}
