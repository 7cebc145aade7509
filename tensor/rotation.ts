/** Orthogonal Procrustes (Schönemann, 1966): R = UVᵀ, where fromᵀ · onto = UΣVᵀ. A rotation changes no product of two vectors. */
import { Matrix as Dense, SingularValueDecomposition } from "ml-matrix";
import type { Matrix } from "./matrix.js";

/** R, a column at a time. */
export type Rotation = number[][];

/** The rotation of the first `width` numbers that brings the first vector of each pair closest to the second. */
export function rotationOf(pairs: readonly (readonly Float32Array[])[], width: number): Rotation {
  const products = Array.from({ length: width }, () => new Float64Array(width));
  for (const [from, onto] of pairs)
    for (let row = 0; row < width; row++)
      for (let column = 0; column < width; column++) products[row][column] += from[row] * onto[column];
  const { leftSingularVectors, rightSingularVectors } = new SingularValueDecomposition(new Dense(products));
  return rightSingularVectors.mmul(leftSingularVectors.transpose()).to2DArray();
}

/** Turns the first `count` rows, in place. */
export function rotate(vectors: Matrix, axes: Rotation, count = vectors.rows): void {
  const vector = new Float32Array(vectors.columns);
  for (let node = 0; node < count; node++) {
    const row = vectors.row(node);
    vector.set(row);
    for (let column = 0; column < axes.length; column++) {
      let total = 0;
      for (let at = 0; at < axes.length; at++) total += vector[at] * axes[column][at];
      row[column] = total;
    }
  }
}
