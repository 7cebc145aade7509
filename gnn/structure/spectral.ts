import * as tf from "@tensorflow/tfjs-core";
import type { Csr } from "../../tensor/csr.js";
import { Matrix } from "../../tensor/matrix.js";
import { segmentReduce } from "../../tensor/operators.js";
import { topEigenvectors } from "../../tensor/subspace.js";

const WIDTH = 64;
const ROUNDS = 6;

/**
 * [nodes, width]: each node's place in the graph, as a vector of length 1, or 0 for a node with no edges.
 *
 * The columns span the top eigenvectors of (D + τ)^-½ A (D + τ)^-½. Adding τ, a fifth of the mean degree, keeps
 * small islands and dangling chains from taking up the columns that communities should have (Qin and Rohe, 2013).
 * Earlier columns, which hold the coarser divisions, weigh more: a few seeds can then find their wider community.
 */
export async function spectralVectors(adjacency: Csr, seed: number): Promise<Matrix> {
  const size = adjacency.rows;
  const regulariser = (0.2 * adjacency.entries) / size;
  const scales = new Matrix(size, 1);
  for (let node = 0; node < size; node++)
    scales.values[node] = adjacency.degree(node) > 0 ? (adjacency.degree(node) + regulariser) ** -0.5 : 0;
  const scale = scales.tensor();
  const step = (x: tf.Tensor2D): tf.Tensor2D =>
    tf.tidy(() => tf.mul(segmentReduce(adjacency, tf.mul(x, scale), "sum"), scale));
  // (S + ½)²·S² favours the eigenvalues near 1 over those near -1, and vanishes on a node with no edges.
  const shifted = (x: tf.Tensor2D): tf.Tensor2D => tf.tidy(() => tf.add(step(x), tf.mul(x, 0.5)));
  const { vectors } = await topEigenvectors((x) => shifted(shifted(step(step(x)))), {
    size,
    count: WIDTH,
    rounds: ROUNDS,
    seed,
  });
  scale.dispose();
  const weights = Float64Array.from({ length: WIDTH }, (_, at) => (at + 8) ** -0.75);
  for (let node = 0; node < size; node++) {
    const row = vectors.row(node);
    let squares = 0;
    for (let at = 0; at < row.length; at++) {
      row[at] *= weights[at];
      squares += row[at] * row[at];
    }
    const factor = squares > 1e-30 ? 1 / Math.sqrt(squares) : 0;
    for (let at = 0; at < row.length; at++) row[at] *= factor;
  }
  return vectors;
}
