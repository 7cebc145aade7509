import type * as tf from "@tensorflow/tfjs-core";
import { mix } from "../core/random.js";
import type { Bags } from "../features/bags.js";
import { distinctOf } from "../graph-store/hop.js";
import { Csr } from "../tensor/csr.js";
import { dropout, gatherRows, spmm } from "../tensor/operators.js";
import type { Parameter } from "./parameters.js";

/** The rows of an embedding table that a batch uses. */
export interface UsedRows {
  table: Parameter;
  rows: Int32Array;
  values: tf.Tensor2D;
}

/** What differs between a training step and scoring, as a model's code meets it. */
export interface Pass {
  readonly isTraining: boolean;
  /** With `rows`, of those rows of `x`. */
  dropout(x: tf.Tensor2D, rate: number, rows?: Int32Array): tf.Tensor2D;
  /** This pass, for rows that stand for `names`, or the first of them. Dropout then treats a row alike in any shard of a batch. */
  about(names: Int32Array): Pass;
  /** Some distinct rows of an embedding table. Read a table once in a pass. */
  rows(table: Parameter, rows: Int32Array): tf.Tensor2D;
}

export const scoring: Pass = {
  isTraining: false,
  dropout: (x, _, rows) => (rows ? gatherRows(x, rows) : x),
  about: () => scoring,
  rows: (table, rows) => gatherRows(table.value, rows),
};

/** The pass of one training step. `onRows` hears of the embedding rows whose gradients the step needs. */
export function trainingPass(key: number, onRows: (used: UsedRows) => void): Pass {
  let masks = 0;
  const about = (names?: Int32Array): Pass => ({
    isTraining: true,
    about,
    dropout(x, rate, rows) {
      const count = rows?.length ?? x.shape[0];
      const named = names && count <= names.length ? names.subarray(0, count) : undefined;
      return dropout(x, rate, mix(key, masks++), named, rows);
    },
    rows(table, rows) {
      const values = gatherRows(table.value, rows);
      onRows({ table, rows, values });
      return values;
    },
  });
  return about();
}

/** [bags, width]: the weighted sum of each bag's rows of an embedding table. */
export function embeddingBag(pass: Pass, table: Parameter, { csr, weights }: Bags): tf.Tensor2D {
  const { distinct, places } = distinctOf(csr.indexes);
  return spmm(new Csr(csr.offsets, places, distinct.length), pass.rows(table, distinct), weights.tensor());
}
