import * as tf from "@tensorflow/tfjs-core";
import { add } from "./arithmetic.js";

/** One kernel's call, as TensorFlow.js's engine records it. */
interface TapeNode {
  kernelName: string;
  inputs: Record<string, tf.Tensor>;
  outputs: tf.Tensor[];
  saved?: tf.Tensor[];
  gradient?(ofOutputs: (tf.Tensor | undefined)[]): Record<string, (() => tf.Tensor2D) | undefined>;
}

/** What the engine has, and keeps to itself. */
interface Recorder {
  startTape(): void;
  endTape(): void;
  state: { activeTape: TapeNode[] | null };
}

/** The ids of `leaves`, and of every tensor that depends on one. */
function dependentsOf(nodes: readonly TapeNode[], leaves: readonly tf.Tensor[]): Set<number> {
  const ids = new Set(leaves.map(({ id }) => id));
  for (const { inputs, outputs } of nodes)
    if (Object.values(inputs).some((input) => ids.has(input.id))) for (const { id } of outputs) ids.add(id);
  return ids;
}

/**
 * The gradients of a node's inputs that are `needed`, by their ids, from those of its outputs. Each is the caller's to free.
 * So one that is older than the tensor `firstId`, or that the node gives twice or gives back, is cloned.
 */
function passBack(
  { kernelName, inputs, gradient }: TapeNode,
  given: (tf.Tensor2D | undefined)[],
  needed: ReadonlySet<number>,
  firstId: number,
): [id: number, gradient: tf.Tensor2D][] {
  const wanted = Object.entries(inputs).filter(([, { id }]) => needed.has(id));
  const functions = wanted.length > 0 ? gradient?.(given) : undefined;
  const taken = [...given];
  return wanted.map(([name, { id, shape }]) => {
    const compute = functions?.[name];
    if (!compute) throw new TypeError(`The kernel ${kernelName} has no gradient for its input ${name}.`);
    const result = tf.tidy(compute);
    if (result.dtype !== "float32" || !tf.util.arraysEqual(result.shape, shape))
      throw new TypeError(
        `The gradient of ${kernelName} for its input ${name} must be floats of the shape [${shape}].`,
      );
    const isShared = result.id < firstId || taken.includes(result);
    taken.push(result);
    return [id, isShared ? tf.clone(result) : result];
  });
}

/**
 * Reverse-mode differentiation over the engine's own tape and gradient functions. The engine records and differentiates
 * within one call, in which WebGPU cannot be read; here, outputs can be awaited in between. A gradient is also freed as
 * soon as it has been passed back, so that its buffer is used again while it is in the cache.
 */
export class GradientTape {
  private nodes: TapeNode[] = [];

  /** Runs `forward` in a `tf.tidy`, and adds its kernels to the tape. */
  record<Outputs extends tf.TensorContainer>(forward: () => Outputs): Outputs {
    const engine = tf.engine() as unknown as Recorder;
    engine.startTape();
    engine.state.activeTape = this.nodes;
    try {
      return tf.tidy(forward);
    } finally {
      engine.endTape();
      engine.state.activeTape = null;
    }
  }

  /** For each leaf, the gradient of Σ `weights` · `output`, or undefined if that does not depend on it. */
  gradients(output: tf.Tensor, leaves: readonly tf.Tensor[], weights: tf.Tensor): (tf.Tensor2D | undefined)[] {
    const needed = dependentsOf(this.nodes, leaves);
    const leafIds = new Set(leaves.map(({ id }) => id));
    const sums = new Map<number, tf.Tensor2D>();
    tf.tidy(() => {
      const seed = tf.clone(weights as tf.Tensor2D);
      sums.set(output.id, seed);
      for (const node of this.nodes.toReversed()) {
        const given = node.outputs.map(({ id }) => sums.get(id));
        if (!given.some(Boolean)) continue;
        for (const [id, gradient] of passBack(node, given, needed, seed.id)) {
          const before = sums.get(id);
          sums.set(id, before ? add(before, gradient) : gradient);
          if (before) tf.dispose([before, gradient]);
        }
        for (const [at, { id }] of node.outputs.entries()) if (!leafIds.has(id)) given[at]?.dispose();
      }
      return leaves.map(({ id }) => sums.get(id)) as tf.TensorContainer;
    });
    return leaves.map(({ id }) => sums.get(id));
  }

  dispose(): void {
    for (const { saved = [] } of this.nodes) for (const tensor of saved) tensor.dispose();
    this.nodes = [];
  }
}
