import * as tf from "@tensorflow/tfjs-core";
import { CholeskyDecomposition, Matrix as Dense, EigenvalueDecomposition } from "ml-matrix";
import { release } from "../core/large-arrays.js";
import { Random } from "../core/random.js";
import { columnsOf } from "./arithmetic.js";
import type { Csr } from "./csr.js";
import { Matrix } from "./matrix.js";
import { spmm } from "./operators.js";

/** aᵀb, made exactly symmetric, in double precision. */
async function gram(a: tf.Tensor2D, b: tf.Tensor2D): Promise<Dense> {
  const { rows, values } = await Matrix.of(() => tf.matMul(a, b, true));
  const product = Dense.from1DArray(rows, rows, values);
  return product.add(product.transpose()).div(2);
}

/** Replaces `x` by `x · mixing`. */
function combine(x: tf.Tensor2D, mixing: Dense): tf.Tensor2D {
  const result = tf.tidy(() =>
    tf.matMul<tf.Tensor2D>(x, tf.tensor2d(Float32Array.from(mixing.to1DArray()), [mixing.rows, mixing.columns])),
  );
  x.dispose();
  return result;
}

/** (L⁻¹)ᵀ for a lower triangular L, by substitution. The general inverse takes ten times as long. */
function inverseTransposed(lower: Dense): Dense {
  const rows = lower.to2DArray();
  const columns = rows.map((_, column) => {
    const solved = new Float64Array(rows.length);
    for (let row = column; row < rows.length; row++) {
      let rest = Number(row === column);
      for (let at = column; at < row; at++) rest -= rows[row][at] * solved[at];
      solved[row] = rest / rows[row][row];
    }
    return solved;
  });
  return new Dense(columns);
}

/** Cholesky QR. The ridge keeps it defined where the columns are dependent; those columns then shrink instead. */
async function orthonormalize(x: tf.Tensor2D): Promise<tf.Tensor2D> {
  const products = await gram(x, x);
  const ridge = 1e-5 * Math.max(...products.diag(), 1e-30);
  const { lowerTriangularMatrix } = new CholeskyDecomposition(
    products.add(Dense.eye(products.rows, products.rows, ridge)),
  );
  return combine(x, inverseTransposed(lowerTriangularMatrix));
}

export interface Eigenvectors {
  /** [size, count], the largest eigenvalue first. */
  vectors: Matrix;
  values: number[];
}

export interface SubspaceOptions {
  size: number;
  count: number;
  /** How many times to apply the operator and orthonormalise. */
  rounds: number;
  seed: number;
  /** [size, count]: a guess, in the place of random vectors. */
  start?: Matrix;
}

/** It leaves `x` as it is, and its result is the caller's to dispose of. */
type Operator = (x: tf.Tensor2D) => tf.Tensor2D | Promise<tf.Tensor2D>;

/** Has every row of `output` written, by `write` for those from `start` up to `end`. Workers may each write some. */
export type Fill = (output: Matrix, write: (start: number, end: number) => Promise<void>) => Promise<void>;

/** Columns that are multiplied together. All of them at once would fit no cache, and take a row for each of the matrix's. */
const PANEL = 64;

const fillAlone: Fill = (output, write) => write(0, output.rows);

/** Approximates the top eigenvectors of a symmetric positive semi-definite operator, by randomised subspace iteration. */
export async function topEigenvectors(
  apply: Operator,
  { size, count, rounds, seed, start: guess }: SubspaceOptions,
): Promise<Eigenvectors> {
  const random = new Random(seed, "subspace");
  const start = new Matrix(size, Math.min(count, size));
  if (guess) start.values.set(guess.values);
  else for (let at = 0; at < start.values.length; at++) start.values[at] = random.uniform() - 0.5;
  let basis = start.tensor();
  for (let round = 0; round < rounds; round++) {
    const applied = await apply(basis);
    basis.dispose();
    basis = await orthonormalize(applied);
  }
  basis = await orthonormalize(basis);
  const applied = await apply(basis);
  const { realEigenvalues, eigenvectorMatrix } = new EigenvalueDecomposition(await gram(basis, applied), {
    assumeSymmetric: true,
  });
  applied.dispose();
  const vectors = combine(basis, eigenvectorMatrix.flipRows());
  return { vectors: await Matrix.read(vectors).finally(() => vectors.dispose()), values: realEigenvalues.toReversed() };
}

/** [columns, count]: the top right singular vectors of the sparse matrix whose entries are `weights`. */
export async function topSingularVectors(
  csr: Csr,
  weights: Matrix,
  { fill = fillAlone, ...options }: Omit<SubspaceOptions, "size"> & { fill?: Fill },
): Promise<Matrix> {
  const forwards = weights.tensor();
  const backwards = weights.pickRows(csr.transposed.order).tensor();
  const apply = async (x: tf.Tensor2D): Promise<tf.Tensor2D> => {
    const [rows, columns] = x.shape;
    const widthOf = (panel: number): number => Math.min(PANEL, columns - panel * PANEL);
    const product = (panel: number): tf.Tensor2D =>
      spmm(csr.transposed.csr, spmm(csr, columnsOf(x, panel * PANEL, widthOf(panel)), forwards), backwards);
    // Each of its rows holds a whole panel.
    const panels = new Matrix(Math.ceil(columns / PANEL), rows * widthOf(0));
    await fill(panels, async (start, end) => {
      for (let panel = start; panel < end; panel++) {
        const { values } = await Matrix.of(() => product(panel));
        panels.row(panel).set(values);
        release(values);
      }
    });
    const whole = new Matrix(rows, columns);
    for (let panel = 0; panel < panels.rows; panel++) {
      const part = new Matrix(rows, widthOf(panel), panels.row(panel));
      for (let row = 0; row < rows; row++) whole.values.set(part.row(row), row * columns + panel * PANEL);
    }
    release(panels.values);
    return whole.tensor();
  };
  const { vectors } = await topEigenvectors(apply, { ...options, size: csr.columns });
  tf.dispose([forwards, backwards]);
  return vectors;
}
