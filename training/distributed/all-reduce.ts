/**
 * What the workers exchange in a step. Each runs the model on its shard of the batch; the outputs are joined, so that
 * the loss may compare any rows (pairs, in-batch negatives); and the gradients are added up.
 */
import * as tf from "@tensorflow/tfjs-core";
import { concatenate } from "../../core/arrays.js";
import { numberHop } from "../../graph-store/hop.js";
import { Csr } from "../../tensor/csr.js";
import { Matrix } from "../../tensor/matrix.js";
import { segmentReduce } from "../../tensor/operators.js";
import { mustBeFinite } from "../divergence.js";
import type { Parameter } from "../parameters.js";
import type { Shard, Team } from "./team.js";

export interface Gradient {
  parameter: Parameter;
  /** For an embedding table, the distinct rows that `values` are for. */
  rows?: Int32Array;
  values: tf.Tensor2D;
}

/** The rows of a batch that a worker runs the model on. One with none runs a row of another's, which counts for nothing. */
export const rowsToRun = ({ start, end }: Shard): [start: number, end: number] => [start, Math.max(end, start + 1)];

/** Every worker's rows, from this one's values for `rowsToRun`. */
export function wholeOutput(team: Team, { start, end, count }: Shard, own: Float32Array, columns: number): Matrix {
  const whole = new Matrix(count, columns);
  if (end > start) whole.values.set(own, start * columns);
  team.sum("outputs", whole.values);
  return whole;
}

/**
 * `whole`, as a function of this worker's rows of it. Every worker computes the whole loss, and so takes one part in
 * `team.size` of it: the weights that come after this point then add up right, and the rows' gradient is scaled back.
 */
export function standIn(team: Team, { start, end }: Shard, own: tf.Tensor2D, whole: Matrix): tf.Tensor2D {
  const { shape } = own;
  return tf.customGrad(() => ({
    value: whole.tensor(),
    gradFunc: (grad: tf.Tensor2D) =>
      end > start ? tf.mul(tf.slice(grad, [start, 0], [end - start, -1]), team.size) : tf.zeros(shape),
  }))(own);
}

interface HostGradient {
  rows?: Int32Array;
  values: Float32Array;
}

function mergeRows(parameter: Parameter, parts: HostGradient[]): Gradient {
  const { sources, indexes } = numberHop(new Int32Array(0), {
    offsets: new Int32Array(1),
    values: concatenate(parts.map(({ rows = [] }) => rows)),
  });
  const stacked = new Matrix(indexes.length, parameter.value.shape[1]);
  let end = 0;
  for (const { values } of parts) {
    stacked.values.set(values, end);
    end += values.length;
  }
  mustBeFinite(stacked.values);
  const values = segmentReduce(Csr.picking(indexes, sources.length).transposed.csr, stacked.tensor(), "sum");
  return { parameter, rows: sources, values };
}

/**
 * Gives `apply` the sum of the workers' gradients, which is the same on each. Dense ones go in one all-reduce; of a
 * table, only the rows that were used are gathered. If any is not finite, every worker fails and nothing is applied.
 */
export async function allReduce(
  team: Team,
  parameters: readonly Parameter[],
  own: readonly Gradient[],
  apply: (gradients: Gradient[]) => void,
): Promise<void> {
  const read = await Promise.all(own.map(({ values }) => values.data<"float32">()));
  const starts = [0];
  for (const [at, { sparse, value }] of parameters.entries()) starts.push(starts[at] + (sparse ? 0 : value.size));
  const dense = new Float32Array(starts[parameters.length]);
  const mine = parameters.map((): HostGradient[] => []);
  for (const [at, { parameter, rows }] of own.entries()) {
    const place = parameters.indexOf(parameter);
    if (!rows) dense.set(read[at], starts[place]);
    mine[place].push({ rows, values: rows ? read[at] : dense.subarray(0, 0) });
  }
  const all = team.gather("embedding gradients", mine);
  team.sum("dense gradients", dense);
  mustBeFinite(dense);
  tf.tidy(() =>
    apply(
      parameters.flatMap((parameter, at) => {
        const parts = all.flatMap((each) => each[at]);
        // A weight that no shard used is left alone, as it would be in one process.
        if (parts.length === 0) return [];
        if (parameter.sparse) return mergeRows(parameter, parts);
        return { parameter, values: tf.tensor2d(dense.subarray(starts[at], starts[at + 1]), parameter.value.shape) };
      }),
    ),
  );
}
