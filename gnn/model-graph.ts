import { badInput } from "../core/errors.js";
import { type Progress, silent } from "../core/progress.js";
import { findNamed, nodeType } from "../core/schema.js";
import type { Graph } from "../graph-store/graph.js";
import { connectedEdges, GraphView, type ViewPlan } from "../graph-store/graph-view.js";
import { Prefetcher } from "../graph-store/prefetcher.js";
import { Csr } from "../tensor/csr.js";
import { type Device, type DeviceOptions, useDevice } from "../tensor/device.js";
import { Run } from "../training/run.js";
import type { GraphSettings } from "./network-options.js";
import { fitInputs, type InputLevel, type InputsState, NodeInputs } from "./node-inputs.js";
import { NodeMemory, type NodeMemoryState } from "./node-memory.js";
import { RowCache } from "./row-source.js";
import { spectralVectors } from "./structure/spectral.js";

export const DEFAULT_CACHE_BYTES = 2 * 2 ** 30;
/** How the budget is shared: input rows, bags of terms, the sampling thread's neighbours, and those of walks and pushes. */
const SHARES = { rows: 0.6, bags: 0.05, sampler: 0.15, walks: 0.2 };
/** Graph-wide computations see at most this many of a node's neighbours in each relation. */
export const WHOLE_FANOUT = 10_000;

export interface RuntimeOptions extends DeviceOptions {
  /** The most memory for cached neighbours and input rows together. */
  cacheBytes?: number;
  /** The workers that share the job, and its checkpoints. Without it, this process works alone and writes none. */
  run?: Run;
}

export type ViewOptions = Partial<Pick<GraphSettings, "node" | "edges" | "weighted" | "sampleWhere" | "seed">>;

/** What a saved model needs in order to see a graph as it did in training. */
export interface ModelGraphState {
  plan: ViewPlan;
  seed: number;
  inputs: InputsState;
  nodes: NodeMemoryState;
}

export function planView(graph: Graph, { node, edges, weighted, sampleWhere }: ViewOptions): ViewPlan {
  const { nodes } = graph.schema;
  const type = (
    node === undefined ? (nodes.find(({ name }) => name === "user") ?? nodes[0]) : nodeType(graph.schema, node)
  ).name;
  const names =
    edges?.map((name) => findNamed("edge type", graph.schema.edges, name).name) ?? connectedEdges(graph, type);
  if (weighted && !graph.schema.edges.some((edge) => edge.weighted && names.includes(edge.name))) {
    throw badInput(
      "None of these edge types has weights to sample by.",
      "Give one a `weight:` in graph.yaml, or store one with `graphkin features tie_strength --save`.",
    );
  }
  return { node: type, edges: [...new Set(names)], strategy: weighted ? "weighted" : "uniform", where: sampleWhere };
}

async function wholeGraph(view: GraphView, seed: number): Promise<Csr> {
  const { offsets, values } = await view.whole(WHOLE_FANOUT, seed);
  return new Csr(offsets, values, view.nodeCount);
}

/** A graph as models see it: a view to sample from, an input row for each node, and the device to compute on. */
export class ModelGraph {
  readonly inputs: NodeInputs;
  readonly rows: RowCache;
  readonly progress: Progress;
  readonly run: Run;
  private readonly cacheBytes: number;
  private owners = 1;
  private worker?: Prefetcher;
  private cached?: GraphView;
  private readonly shared = new Map<string, Promise<unknown>>();

  private constructor(
    readonly view: GraphView,
    readonly seed: number,
    inputs: InputsState,
    readonly memory: NodeMemory,
    readonly device: Device,
    { cacheBytes = DEFAULT_CACHE_BYTES, progress = silent, run = new Run() }: RuntimeOptions,
  ) {
    this.run = run;
    this.cacheBytes = cacheBytes;
    this.progress = progress;
    this.inputs = new NodeInputs(view, inputs, memory, SHARES.bags * cacheBytes);
    this.rows = new RowCache(this.inputs, view.nodeCount, SHARES.rows * cacheBytes, device);
  }

  static async fit(
    graph: Graph,
    options: ViewOptions & RuntimeOptions,
    level: InputLevel = "all",
  ): Promise<ModelGraph> {
    const { seed = 0, progress = silent, run = new Run() } = options;
    // Every worker, and a resumed run, sees the same edges as expired.
    const now = graph.isLive ? undefined : await run.once("the time", async () => Date.now());
    const view = new GraphView(graph, planView(graph, options), 0, now);
    const device = await useDevice(options);
    const inputs = await run.once("inputs", async () => {
      progress.step("Preparing inputs", 0, 3);
      const fitted = await fitInputs(view, seed, level);
      progress.step("Preparing inputs", 1, 3);
      const whole = level === "all" ? await wholeGraph(view, seed) : undefined;
      progress.step("Preparing inputs", 2, 3);
      if (whole && whole.entries > 0) fitted.structure = await spectralVectors(whole, seed);
      progress.step("Preparing inputs", 3, 3);
      return fitted;
    });
    return new ModelGraph(view, seed, inputs, new NodeMemory(view, seed), device, options);
  }

  static async restore(
    graph: Graph,
    { plan, seed, inputs, nodes }: ModelGraphState,
    options: RuntimeOptions,
  ): Promise<ModelGraph> {
    const view = new GraphView(graph, plan);
    return new ModelGraph(
      view,
      seed,
      inputs,
      await NodeMemory.restore(view, seed, nodes),
      await useDevice(options),
      options,
    );
  }

  /** The same inputs on a later graph, whose nodes all count as trained on. */
  async resume(graph: Graph, options: RuntimeOptions): Promise<ModelGraph> {
    const view = new GraphView(graph, this.view.plan);
    return new ModelGraph(view, this.seed, this.inputs.state, new NodeMemory(view, this.seed), this.device, options);
  }

  get graph(): Graph {
    return this.view.graph;
  }

  /** The scored node type. Its nodes have the same numbers in the view as in the store. */
  get type(): string {
    return this.view.plan.node;
  }

  get count(): number {
    return this.graph.nodeCount(this.type);
  }

  get sampler(): Prefetcher {
    this.worker ??= new Prefetcher(this.view, SHARES.sampler * this.cacheBytes);
    return this.worker;
  }

  /** The view with a cache, for work on this thread that comes back to the same nodes. */
  get cachedView(): GraphView {
    this.cached ??= new GraphView(this.graph, this.view.plan, SHARES.walks * this.cacheBytes, this.view.now);
    return this.cached;
  }

  /** Does work that depends on the graph alone once, however many models ask for it. */
  once<T>(name: string, compute: () => Promise<T>): Promise<T> {
    if (!this.shared.has(name)) this.shared.set(name, compute());
    return this.shared.get(name) as Promise<T>;
  }

  /** Asks about the nodes that ids name. An id that the graph does not have gets null. */
  async byId<T>(ids: readonly string[], ask: (nodes: Int32Array) => Promise<T[]>): Promise<(T | null)[]> {
    const [nodes] = await Promise.all([this.graph.indexesOf(this.type, ids), this.graph.refresh()]);
    const answers = await ask(nodes.filter((node) => node >= 0));
    let next = 0;
    return Array.from(nodes, (node) => (node < 0 ? null : answers[next++]));
  }

  async state(): Promise<ModelGraphState> {
    return {
      plan: this.view.plan,
      seed: this.seed,
      inputs: this.inputs.state,
      nodes: await NodeMemory.remember(this.view),
    };
  }

  /** Adds an owner. Each owner closes it, and the last one frees it. */
  retain(): void {
    this.owners++;
  }

  async close(): Promise<void> {
    if (--this.owners > 0) return;
    this.rows.dispose();
    await this.worker?.close();
  }
}
