import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { fileKey } from "../core/controls.js";
import { badInput } from "../core/errors.js";
import { type Progress, silent } from "../core/progress.js";
import { findNamed, nodeType, peopleType } from "../core/schema.js";
import type { Graph } from "../graph-store/graph.js";
import { CacheBudget } from "../sampling/cache-budget.js";
import { DataLoader } from "../sampling/data-loader.js";
import { connectedEdges, GraphView, type ViewPlan, viewPlanShape } from "../sampling/graph-view.js";
import { FeatureCache, type RowWriter } from "../sampling/row-source.js";
import type { Cut } from "../sampling/sample-spec.js";
import { type Device, type DeviceOptions, useDevice } from "../tensor/device.js";
import type { Matrix } from "../tensor/matrix.js";
import { Run } from "../training/run.js";
import { EdgeInputs } from "./edge-inputs.js";
import { IdMapping, idMappingShape } from "./id-mapping.js";
import { InputColumns, type PlannedRows, rowsInPlace } from "./input-columns.js";
import type { NetworkShape } from "./network.js";
import type { GraphSettings } from "./network-options.js";
import { type InputsState, inputsShape, NodeInputs } from "./node-inputs.js";
import { preload } from "./preload.js";

/** Of the memory for rows, what the caches of `cacheOf` have together. Where there are any, few whole rows are read. */
const DERIVED_SHARE = 0.75;
/** Room for nodes to come, so that a full cache is seldom copied. It takes no memory until it is used. */
const HEADROOM = 1.25;

export interface RuntimeOptions extends DeviceOptions {
  /** The most memory for cached neighbours and input rows together. */
  cacheBytes?: number;
  /** In place of `cacheBytes`: one budget for several models. */
  cacheBudget?: CacheBudget;
  /** Whether a model of a live graph fills its caches between calls, as a server's does. */
  preloads?: boolean;
  /** Awaited between the slices of a model's long work on this thread. By default, other work gets one turn. */
  pause?(): Promise<void>;
  /** The workers that share the job, and its checkpoints. Without it, this process works alone and writes none. */
  run?: Run;
}

/** Parts what a library call was given into the runtime's options, with their defaults, and the job's settings. */
export function splitRuntime<Options extends RuntimeOptions>({
  device,
  threads,
  cacheBytes,
  cacheBudget,
  preloads,
  pause,
  progress = silent,
  run = new Run(),
  ...settings
}: Options): [RuntimeOptions & { progress: Progress; run: Run }, Omit<Options, keyof RuntimeOptions>] {
  return [{ device, threads, cacheBytes, cacheBudget, preloads, pause, progress, run }, settings];
}

export type ViewOptions = Partial<
  Pick<GraphSettings, "node" | "edges" | "weighted" | "sampleWhere" | "seed" | "nodeFeatures" | "extractors">
>;

/** What a saved model needs in order to see a graph as it did in training. */
export const graphDatasetShape = z.object({
  plan: viewPlanShape,
  seed: z.number(),
  inputs: inputsShape,
  nodes: idMappingShape,
});
export type GraphDatasetState = z.output<typeof graphDatasetShape>;

export function planView(graph: Graph, { node, edges, weighted, sampleWhere }: ViewOptions): ViewPlan {
  const type = nodeType(graph.schema, node ?? peopleType(graph.schema)).name;
  const names =
    edges?.map((name) => findNamed("edge type", graph.schema.edges, name).name) ?? connectedEdges(graph, type);
  if (weighted && !graph.schema.edges.some((edge) => edge.weighted && names.includes(edge.name))) {
    throw badInput(
      "None of these edge types has weights to sample by.",
      `Load one with ${fileKey("weight", "Weight column")}, or store one with \`graphkin features tie_strength --save\`.`,
    );
  }
  return { node: type, edges: [...new Set(names)], strategy: weighted ? "weighted" : "uniform", where: sampleWhere };
}

/** A graph as a model sees it: a view, the fitted encoders of its nodes and edges, and a loader of mini-batches from them. */
export class GraphDataset {
  readonly inputs: NodeInputs;
  readonly rows: FeatureCache;
  readonly loader: DataLoader;
  readonly pause: () => Promise<void>;
  private readonly edgeInputs: EdgeInputs;
  private readonly budget: CacheBudget;
  private readonly leaveBudget: () => void;
  private readonly preloads: boolean;
  private readonly derived: FeatureCache[] = [];
  private readonly preloading: Promise<void>[] = [];
  private planned?: PlannedRows;
  private owners = 1;

  protected constructor(
    readonly view: GraphView,
    readonly seed: number,
    state: InputsState,
    readonly idMapping: IdMapping,
    readonly device: Device,
    {
      cacheBytes,
      cacheBudget: budget = new CacheBudget(cacheBytes),
      preloads = false,
      pause = setImmediate,
    }: RuntimeOptions,
  ) {
    const inputs = new NodeInputs(view, state, idMapping, budget);
    const edgeInputs = new EdgeInputs(view.graph.schema, state.edges);
    const rows = new FeatureCache(inputs, view.nodeCount, 0, device, budget.privateRowBytes);
    this.inputs = inputs;
    this.edgeInputs = edgeInputs;
    this.rows = rows;
    this.budget = budget;
    this.pause = pause;
    this.preloads = preloads && view.grows;
    this.loader = new DataLoader(
      view,
      { rows, pastRows: (nodes, times) => inputs.pastRows(nodes, times), edgeRows: (edges) => edgeInputs.rows(edges) },
      budget,
      device,
    );
    this.leaveBudget = budget.join(() => {
      inputs.trimBags();
      this.shareBudget();
    });
  }

  static async restore(
    graph: Graph,
    { plan, seed, inputs, nodes }: GraphDatasetState,
    options: RuntimeOptions,
    cut?: Cut,
  ): Promise<GraphDataset> {
    const view = cut ? new GraphView(graph, plan, 0, Date.now(), cut) : GraphView.following(graph, plan);
    return new GraphDataset(
      view,
      seed,
      inputs,
      await IdMapping.restore(view, seed, nodes),
      await useDevice(options),
      options,
    );
  }

  /** What a model that was trained here answers from, as another owner. It has no cut, and where `graph` is live, the model goes on to follow it. */
  async following(graph: Graph): Promise<GraphDataset> {
    const { before, hidden } = this.view.cut;
    if (!graph.isLive && before === undefined && !hidden) {
      this.owners++;
      return this;
    }
    const view = GraphView.following(graph, this.view.plan);
    const idMapping = await IdMapping.restore(view, this.seed, await this.idMapping.state());
    return new GraphDataset(view, this.seed, this.inputs.state, idMapping, this.device, { cacheBudget: this.budget });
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

  /** The shape of a network that reads these inputs. */
  networkShape(outputs: number): Required<NetworkShape> {
    const { inputs, view, edgeInputs } = this;
    return {
      inputs: inputs.width,
      outputs,
      vocabulary: inputs.encoder.vocabulary,
      types: view.types,
      relations: view.relations.map(({ name }) => ({ name, features: edgeInputs.widthOf(name) })),
    };
  }

  /** Whether the cache has room for every node's input row. */
  get cachesAllRows(): boolean {
    return 4 * (this.inputs.width + 2) * this.view.nodeCount <= this.budget.bytesFor("rows");
  }

  get cachedView(): GraphView {
    return this.loader.cachedView;
  }

  /** The input rows, as the plans of a served network read them. */
  get plannedRows(): PlannedRows {
    this.planned ??= this.planRows();
    return this.planned;
  }

  /** A cache within this dataset's budget, which lasts as long as the dataset. It is meant for the nodes of `types`. */
  cacheOf(writer: RowWriter, types: readonly string[] = this.view.types): FeatureCache {
    const cache = new FeatureCache(writer, Math.ceil(HEADROOM * this.countOf(types)), 0, this.device);
    this.derived.push(cache);
    this.shareBudget();
    this.preload(cache, writer.width, types);
    return cache;
  }

  /** The rows of a table that was frozen in training, for today's nodes. */
  frozenRows(table: Matrix): FeatureCache {
    const { view, idMapping } = this;
    const writer: RowWriter = {
      width: table.columns,
      view,
      volatile: (nodes) => idMapping.volatile(nodes),
      async write(nodes, into, slots) {
        const rows = await idMapping.read(table, nodes);
        for (const [at, slot] of slots.entries()) into.row(slot).set(rows.row(at));
      },
    };
    return new FeatureCache(writer, view.nodeCount, Number.POSITIVE_INFINITY, this.device);
  }

  async state(): Promise<GraphDatasetState> {
    return {
      plan: this.view.plan,
      seed: this.seed,
      inputs: this.inputs.state,
      nodes: await this.idMapping.state(),
    };
  }

  /** Each owner closes it, and the last one frees it. */
  async close(): Promise<void> {
    if (--this.owners > 0) return;
    this.leaveBudget();
    await Promise.all(this.preloading);
    for (const cache of [this.rows, ...this.derived]) cache.dispose();
    this.inputs.release();
    await this.loader.close();
  }

  private countOf(types: readonly string[]): number {
    return types.reduce((total, type) => total + this.graph.nodeCount(type), 0);
  }

  private bytesOf(cache: FeatureCache): number {
    const { length } = this.derived;
    const share = length === 0 ? 1 : cache === this.rows ? 1 - DERIVED_SHARE : DERIVED_SHARE / length;
    return share * this.budget.bytesFor("rows");
  }

  private shareBudget(): void {
    for (const cache of [this.rows, ...this.derived]) void cache.resize(this.bytesOf(cache));
  }

  private planRows(): PlannedRows {
    const { inputs, view, rows } = this;
    const { structure } = inputs;
    const width = inputs.width - (structure?.columns ?? 0);
    if (!structure || width === 0 || structure.columns === 0 || !view.grows || !this.device.sharesMemory) {
      this.preload(rows, inputs.width, view.types);
      return rowsInPlace(rows);
    }
    const encoded = this.cacheOf({ width, view, write: (...args) => inputs.writeEncoded(...args) });
    return new InputColumns(encoded, structure, this.idMapping, rows);
  }

  /** Only where every row fits. Across a network, a slice would keep requests waiting for its round trips. */
  private preload(cache: FeatureCache, width: number, types: readonly string[]): void {
    if (!this.preloads || this.graph.records.draw || !this.device.sharesMemory) return;
    const goesOn = (): boolean => this.owners > 0 && 4 * (width + 2) * this.countOf(types) <= this.bytesOf(cache);
    // A failure is met again by the next request, which has a caller to tell.
    this.preloading.push(preload(cache, this, types, goesOn).catch(() => {}));
  }
}
