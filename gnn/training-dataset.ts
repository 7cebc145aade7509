import { type Progress, silent } from "../core/progress.js";
import { remembered } from "../core/remembered.js";
import type { Graph } from "../graph-store/graph.js";
import { GraphView } from "../sampling/graph-view.js";
import type { Cut } from "../sampling/sample-spec.js";
import { type Device, useDevice } from "../tensor/device.js";
import { Run } from "../training/run.js";
import { shrinkHeap } from "../training/shrink-heap.js";
import { fitEdgeInputs } from "./edge-inputs.js";
import { GraphDataset, planView, type RuntimeOptions, type ViewOptions } from "./graph-dataset.js";
import { IdMapping } from "./id-mapping.js";
import { fitInputs, type InputLevel, type InputsState } from "./node-inputs.js";
import { POSITION_WIDTH } from "./structure/positions.js";
import { SPECTRAL_EDITION, spectralPositions } from "./structure/spectral.js";
import { WholeGraph } from "./structure/whole-graph.js";

/** A dataset over a fixed set of nodes, within one run of a job: with its workers, its checkpoints and its progress. */
export class TrainingDataset extends GraphDataset {
  readonly run: Run;
  readonly progress: Progress;
  private readonly shared = new Map<string, Promise<unknown>>();
  private whole?: WholeGraph;

  private constructor(
    view: GraphView,
    seed: number,
    inputs: InputsState,
    device: Device,
    private readonly options: RuntimeOptions,
  ) {
    super(view, seed, inputs, new IdMapping(view, seed), device, options);
    this.run = options.run ?? new Run();
    this.progress = options.progress ?? silent;
  }

  /** Fits the encoders. With `keepsEdges`, the edges that it reads stay for `wholeGraph`. */
  static async fit(
    graph: Graph,
    options: ViewOptions & RuntimeOptions & { cut?: Cut; keepsEdges?: boolean },
    level: InputLevel = "all",
  ): Promise<TrainingDataset> {
    const { seed = 0, progress = silent, run = new Run() } = options;
    // Every worker, and a resumed run, sees the same edges as expired.
    const now = await run.once("the time", async () => Date.now());
    const view = new GraphView(graph, planView(graph, options), 0, now, options.cut);
    const device = await useDevice(options);
    const fitted = await run.once("inputs", async () => {
      progress.step("Preparing inputs", 0, 1);
      const state = await fitInputs(view, seed, level, options);
      if (level !== "none") state.edges = await fitEdgeInputs(view, seed);
      progress.step("Preparing inputs", 1, 1);
      return state;
    });
    await shrinkHeap();
    // A checkpoint of release 0.1.0 has the nodes' places already.
    if (level !== "all" || fitted.structure) return new TrainingDataset(view, seed, fitted, device, options);
    const whole = await WholeGraph.read(view, seed, run.team, progress);
    // They depend on nothing but the key, so a job gets what it would have computed, whatever updates there have been.
    const key = ["positions", SPECTRAL_EDITION, whole.digest, seed, device.name];
    const place = (): Promise<Uint8Array> => spectralPositions(whole, seed, progress);
    const positions = whole.entries > 0 ? await run.shared(key, whole.nodeCount * POSITION_WIDTH, place) : undefined;
    if (!options.keepsEdges) whole.release();
    const data = new TrainingDataset(view, seed, { ...fitted, positions }, device, options);
    if (options.keepsEdges) data.whole = whole;
    return data;
  }

  /** A trained model's encoders on a later graph, whose nodes all count as trained on. */
  static resume({ view, seed, inputs, device }: GraphDataset, graph: Graph, options: RuntimeOptions): TrainingDataset {
    return new TrainingDataset(new GraphView(graph, view.plan), seed, inputs.state, device, options);
  }

  /** Another dataset, with the same fitted inputs and this cut in the place of its own. Close both. */
  withCut(cut: Cut): TrainingDataset {
    return new TrainingDataset(this.view.withCut(cut), this.seed, this.inputs.state, this.device, this.options);
  }

  /** Every worker asks at the same point. */
  async wholeGraph(): Promise<WholeGraph> {
    this.whole ??= await WholeGraph.read(this.view, this.seed, this.run.team, this.progress);
    return this.whole;
  }

  /** Frees the edges, which a trained model does not need. */
  endTraining(): void {
    this.whole?.release();
    this.whole = undefined;
  }

  /** Does work that depends on the graph alone once, however many models ask for it. Work that fails is not remembered. */
  once<T>(name: string, compute: () => Promise<T>): Promise<T> {
    return remembered(this.shared, name, compute);
  }
}
