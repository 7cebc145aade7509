import * as tf from "@tensorflow/tfjs-core";

/** What TensorFlow.js's engine has, and keeps to itself. */
interface Recorder {
  startTape(): void;
  endTape(): void;
  state: { activeTape: { saved?: tf.Tensor[] }[] | null };
}

/**
 * A forward pass whose gradients are taken later, so that its outputs can be awaited in between. TensorFlow.js records
 * and differentiates within one call, and WebGPU cannot be read within a call.
 */
export class PausedPass {
  readonly outputs: tf.Tensor2D[];
  private readonly engine = tf.engine() as unknown as Recorder;
  private tape: { saved?: tf.Tensor[] }[];

  constructor(forward: () => tf.Tensor2D[]) {
    const { engine } = this;
    engine.startTape();
    this.tape = engine.state.activeTape ?? [];
    this.outputs = [];
    try {
      // The clones are its own to dispose of, even where an output is a weight.
      this.outputs = tf.tidy(() => forward().map((output) => tf.clone(output)));
    } catch (error) {
      this.dispose();
      throw error;
    } finally {
      engine.endTape();
      engine.state.activeTape = null;
    }
  }

  /** Call it first within the function that is differentiated. The pass then counts as a part of that. */
  resume(): tf.Tensor2D[] {
    for (const node of this.tape) this.engine.state.activeTape?.push(node);
    return this.outputs;
  }

  dispose(): void {
    tf.dispose([this.outputs, this.tape.map(({ saved }) => saved)]);
    this.tape = [];
  }
}
