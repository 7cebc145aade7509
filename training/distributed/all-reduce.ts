/**
 * What the workers exchange in a step. Each runs the model on its shard of the batch; the outputs are joined, so that
 * the loss may compare any rows (pairs, in-batch negatives); and the gradients are added up.
 */
import * as tf from "@tensorflow/tfjs-core";
import { concatenate, sum } from "../../core/arrays.js";
import { distinctOf } from "../../graph-store/hop.js";
import { Matrix } from "../../tensor/matrix.js";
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
export function wholeOutput(team: Team, { start, end, count }: Shard, local: Float32Array, columns: number): Matrix {
  const whole = new Matrix(count, columns);
  if (end > start) whole.values.set(local, start * columns);
  team.sum("outputs", whole.values);
  return whole;
}

/**
 * `whole`, as a function of this worker's rows of it. Every worker computes the whole loss, and so takes one part in
 * `team.size` of it: the weights that come after this point then add up right, and the rows' gradient is scaled back.
 */
export function standIn(team: Team, { start, end }: Shard, local: tf.Tensor2D, whole: Matrix): tf.Tensor2D {
  const { shape } = local;
  return tf.customGrad(() => ({
    value: whole.tensor(),
    gradFunc: (grad: tf.Tensor2D) =>
      end > start ? tf.mul(tf.slice(grad, [start, 0], [end - start, -1]), team.size) : tf.zeros(shape),
  }))(local);
}

/** Replaces each worker's `values` by the mean of those of the first `count`. */
export function averageOver(team: Team, count: number, values: Float32Array): void {
  const share = team.rank < count ? 1 / count : 0;
  for (let at = 0; at < values.length; at++) values[at] *= share;
  team.sum("the mean of the weights", values);
}

/** Where one weight's gradient lies among the numbers that are added up. */
interface Slot {
  parameter: Parameter;
  start: number;
  end: number;
  /** For a table: the rows that any worker used, and the place among them of each that this one used. */
  rows?: Int32Array;
  places?: Int32Array;
}

/** Kept from step to step, since fresh memory costs a page fault for every 4 KiB. */
let scratch = new Float32Array(0);

function agreeOnSlots(team: Team, parameters: readonly Parameter[], local: readonly Gradient[]): Slot[] {
  const mine = parameters.map((each) => local.filter(({ parameter }) => parameter === each).map(({ rows }) => rows));
  const all = team.gather("the rows that were used", mine);
  let end = 0;
  return parameters.flatMap((parameter, at): Slot[] => {
    const start = end;
    const lists = all.flatMap((each) => each[at]);
    // A weight that no shard used is left alone, as it would be in one process.
    if (lists.length === 0) return [];
    if (!parameter.sparse) {
      end += parameter.value.size;
      return [{ parameter, start, end }];
    }
    const { distinct, places } = distinctOf(concatenate(lists as Int32Array[]));
    const earlier = all.slice(0, all.indexOf(mine)).flatMap((each) => each[at]);
    end += distinct.length * parameter.value.shape[1];
    return [
      { parameter, start, end, rows: distinct, places: places.subarray(sum(earlier.map((rows) => rows?.length ?? 0))) },
    ];
  });
}

function addRows(into: Float32Array, places: Int32Array, values: Float32Array, width: number): void {
  for (let row = 0, from = 0; from < values.length; row++)
    for (let to = places[row] * width, end = to + width; to < end; ) into[to++] += values[from++];
}

/**
 * Gives `apply` the sum of the workers' gradients, which is the same on each. Of a table, only the rows that some worker
 * used are sent. If any gradient is not finite, every worker fails and nothing is applied.
 */
export async function allReduce(
  team: Team,
  parameters: readonly Parameter[],
  local: readonly Gradient[],
  apply: (gradients: Gradient[]) => void,
): Promise<void> {
  const read = await Promise.all(local.map(({ values }) => values.data<"float32">()));
  const slots = agreeOnSlots(team, parameters, local);
  const length = slots.at(-1)?.end ?? 0;
  if (scratch.length < length) scratch = new Float32Array(Math.ceil(1.25 * length));
  const sums = scratch.subarray(0, length).fill(0);
  for (const { parameter, start, end, places } of slots) {
    let taken = 0;
    for (const [at, gradient] of local.entries()) {
      if (gradient.parameter !== parameter) continue;
      if (places) addRows(sums.subarray(start, end), places.subarray(taken), read[at], parameter.value.shape[1]);
      else sums.set(read[at], start);
      taken += gradient.values.shape[0];
    }
  }
  team.sum("gradients", sums);
  mustBeFinite(sums);
  tf.tidy(() =>
    apply(
      slots.map(({ parameter, start, end, rows }) => {
        const width = parameter.value.shape[1];
        return {
          parameter,
          rows,
          values: new Matrix((end - start) / width, width, sums.subarray(start, end)).tensor(),
        };
      }),
    ),
  );
}
