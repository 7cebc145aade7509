import * as tf from "@tensorflow/tfjs-core";
import { largeArray } from "../core/large-arrays.js";
import { instanceShape } from "../core/shapes.js";

/** Rows of up to this many numbers are copied in a loop, which saves making a view of each. */
const NARROW = 32;

/** A row-major matrix in the host's memory. */
export class Matrix {
  constructor(
    readonly rows: number,
    readonly columns: number,
    readonly values: Float32Array = largeArray(Float32Array, rows * columns),
  ) {}

  /** A copy of a tensor's values. The CPU device reuses a tensor's own buffer once the tensor is disposed. */
  static async read(tensor: tf.Tensor2D): Promise<Matrix> {
    const matrix = new Matrix(...tensor.shape);
    matrix.values.set(await tensor.data<"float32">());
    return matrix;
  }

  /** Runs `compute`, reads its result and frees every tensor that it made. */
  static async of(compute: () => tf.Tensor2D): Promise<Matrix> {
    const result = tf.tidy(compute);
    return Matrix.read(result).finally(() => result.dispose());
  }

  static diagonal(size: number, value = 1): Matrix {
    const matrix = new Matrix(size, size);
    for (let at = 0; at < size; at++) matrix.values[at * (size + 1)] = value;
    return matrix;
  }

  row(at: number): Float32Array {
    return this.values.subarray(at * this.columns, (at + 1) * this.columns);
  }

  /** A copy of one column. */
  column(at: number): Float32Array {
    const values = new Float32Array(this.rows);
    for (let row = 0; row < values.length; row++) values[row] = this.values[row * this.columns + at];
    return values;
  }

  /** The column of each row's largest value. */
  argmax(): Int32Array {
    return Int32Array.from({ length: this.rows }, (_, row) =>
      this.row(row).reduce((best, value, at, all) => (value > all[best] ? at : best), 0),
    );
  }

  /** The mean of each column. */
  centre(): Float32Array {
    const { rows, columns, values } = this;
    const totals = new Float64Array(columns);
    for (let row = 0; row < rows; row++) for (let at = 0; at < columns; at++) totals[at] += values[row * columns + at];
    return Float32Array.from(totals, (total) => total / Math.max(1, rows));
  }

  transposed(): Matrix {
    const { rows, columns, values } = this;
    const flipped = new Matrix(columns, rows);
    for (let row = 0; row < rows; row++)
      for (let at = 0; at < columns; at++) flipped.values[at * rows + row] = values[row * columns + at];
    return flipped;
  }

  pickRows(rows: ArrayLike<number>): Matrix {
    const { columns, values } = this;
    const picked = new Matrix(rows.length, columns);
    const out = picked.values;
    for (let at = 0; at < rows.length; at++) {
      if (columns > NARROW) out.set(this.row(rows[at]), at * columns);
      else
        for (let column = 0; column < columns; column++)
          out[at * columns + column] = values[rows[at] * columns + column];
    }
    return picked;
  }

  /** On the CPU the tensor shares this matrix's memory. */
  tensor(): tf.Tensor2D {
    return tf.engine().makeTensor(this.values, [this.rows, this.columns], "float32") as tf.Tensor2D;
  }
}

export const matrixShape = instanceShape(Matrix);
