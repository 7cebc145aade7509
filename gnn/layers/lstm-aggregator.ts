import * as tf from "@tensorflow/tfjs-core";
import { range } from "../../core/arrays.js";
import type { Csr } from "../../tensor/csr.js";
import { gatherRows } from "../../tensor/operators.js";
import { Dense } from "../../training/dense.js";
import type { Parameters } from "../../training/parameters.js";

/** An LSTM (Hochreiter and Schmidhuber, 1997) over each target's neighbours, in the order in which they were drawn. */
export class LstmAggregator {
  private readonly gates: Dense;

  constructor(
    parameters: Parameters,
    name: string,
    inputs: number,
    private readonly outputs: number,
  ) {
    this.gates = new Dense(parameters, name, inputs + outputs, 4 * outputs);
  }

  /** [edges.rows, outputs]: the last hidden state, which is 0 for a target with no neighbours. */
  apply(edges: Csr, sources: tf.Tensor2D): tf.Tensor2D {
    // With the longest lists first, the targets that are still reading are always the first rows.
    const order = range(0, edges.rows).sort((a, b) => edges.degree(b) - edges.degree(a) || a - b);
    let hidden: tf.Tensor2D = tf.zeros([edges.rows, this.outputs]);
    let cell = hidden;
    const finished: tf.Tensor2D[] = [];
    for (let step = 0; ; step++) {
      const reading = order.filter((row) => edges.degree(row) > step);
      if (reading.length === 0) break;
      if (reading.length < hidden.shape[0]) {
        finished.unshift(tf.slice(hidden, [reading.length, 0]));
        [hidden, cell] = [hidden, cell].map((state) => tf.slice(state, [0, 0], [reading.length, -1]));
      }
      const next = reading.map((row) => edges.indexes[edges.offsets[row] + step]);
      const gates = this.gates.apply(tf.concat([gatherRows(sources, next), hidden], 1));
      const [input, forget, candidate, output] = tf.split<tf.Tensor2D>(gates, 4, 1);
      cell = tf.add(tf.mul(tf.sigmoid(forget), cell), tf.mul(tf.sigmoid(input), tf.tanh(candidate)));
      hidden = tf.mul(tf.sigmoid(output), tf.tanh(cell));
    }
    const places = new Int32Array(edges.rows);
    for (const [place, row] of order.entries()) places[row] = place;
    return gatherRows(tf.concat([hidden, ...finished]), places);
  }
}
