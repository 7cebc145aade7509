/**
 * Stock kernels on float matrices, for the layers that a request runs. They have the values and gradients of `tf.add` and
 * the like, whose conversions and scopes cost more than one user's arithmetic. Call them within a pass or a `tf.tidy`.
 */
import * as tf from "@tensorflow/tfjs-core";

type Operand = tf.Tensor2D | number;

const run = (name: string, inputs: object, attrs?: tf.NamedAttrMap): tf.Tensor2D =>
  tf.engine().runKernel(name, inputs as tf.NamedTensorMap, attrs);

const tensorOf = (operand: Operand): tf.Tensor =>
  typeof operand === "number" ? tf.engine().makeTensor(Float32Array.of(operand), [], "float32") : operand;

export const add = (a: tf.Tensor2D, b: Operand): tf.Tensor2D => run(tf.Add, { a, b: tensorOf(b) });
export const mul = (a: tf.Tensor2D, b: Operand): tf.Tensor2D => run(tf.Multiply, { a, b: tensorOf(b) });

export const columnsOf = (x: tf.Tensor2D, first: number, count: number): tf.Tensor2D =>
  run(tf.Slice, { x }, { begin: [0, first], size: [x.shape[0], count] });

/** Of two or more. */
export const concat = (parts: tf.Tensor2D[], axis: 0 | 1): tf.Tensor2D => run(tf.Concat, parts, { axis });

/** Each row over its length. */
export function unit(x: tf.Tensor2D): tf.Tensor2D {
  const squares = run(tf.Sum, { x: run(tf.Square, { x }) }, { axis: 1, keepDims: true });
  return run(tf.RealDiv, { a: x, b: run(tf.Sqrt, { x: add(squares, 1e-6) }) });
}
