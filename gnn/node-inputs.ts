import { LRUCache } from "lru-cache";
import { z } from "zod";
import { batches, range } from "../core/arrays.js";
import { readText } from "../core/config-file.js";
import { badInput } from "../core/errors.js";
import type { Progress } from "../core/progress.js";
import { Random } from "../core/random.js";
import { type Attribute, type AttributeValue, nodeType } from "../core/schema.js";
import { bytesShape } from "../core/shapes.js";
import { type Bags, stackBags } from "../features/bags.js";
import type { Entries } from "../features/extractors/extractor.js";
import { FeatureSet, featurePlanShape } from "../features/feature-set.js";
import { type ColumnGroup, type Content, NodeEncoder } from "../features/node-encoder.js";
import { fitNodeFeatures, planNodeFeatures } from "../features/node-plan.js";
import { encodeNumber, fitNumber, type NumberEncoding, numberEncodingShape } from "../features/number-encoder.js";
import { encodePlainRows, type PlainColumn, plainColumnsOf } from "../features/plain-rows.js";
import type { Moments } from "../graph-store/edge-lists.js";
import { NodeCache } from "../graph-store/node-cache.js";
import { attributeTable } from "../graph-store/tables.js";
import type { Watch } from "../graph-store/watch.js";
import type { CacheBudget } from "../sampling/cache-budget.js";
import type { GraphView } from "../sampling/graph-view.js";
import { Matrix, matrixShape } from "../tensor/matrix.js";
import type { Workers } from "../training/distributed/workers.js";
import { customExtractors } from "../training/user-code.js";
import { edgeEncodingShape } from "./edge-inputs.js";
import { EncodedRows } from "./encoded-rows.js";
import type { IdMapping } from "./id-mapping.js";
import type { NodeFeatureSettings } from "./network-options.js";
import { Positions } from "./structure/positions.js";

/** Features are fitted on at most this many nodes of each type. */
const FIT_SAMPLE = 50_000;
/** What a cached bag takes besides its entries. */
const BAG_BYTES = 400;
/** A read of this many bags is part of a pass over all the nodes. */
const SCAN = 2048;
/** Where a read is cheap, rows are decoded this many at a time, so that their objects die young. */
const DECODED_ROWS = 128;
const EMPTY_BAG: Entries = { ids: [], values: [] };

const typeInputs = z.object({ type: z.string(), plan: featurePlanShape, degrees: z.array(numberEncodingShape) });
type TypeInputs = z.output<typeof typeInputs>;

export const inputsShape = z.object({
  /** For each node type: its features, and its degree in each relation. */
  types: z.array(typeInputs),
  /** The source of the job's `extractors`. */
  code: z.string().optional(),
  edges: z.array(edgeEncodingShape).optional(),
  /** The place in the graph of each node that there was in training; see structure/positions.ts. */
  positions: bytesShape.optional(),
  /** The same as release 0.1.0 kept it, [nodes, width]. Rounding these to bytes would change a version's scores. */
  structure: matrixShape.optional(),
  /** Whether a sample that has a time gets attributes as of then. Versions and checkpoints without it were trained on today's. */
  readsHistory: z.boolean().optional(),
});
export type InputsState = z.output<typeof inputsShape>;

/** `all` adds each node's degrees and its place in the graph to its attributes. */
export type InputLevel = "all" | "attributes" | "none";

/** Fits the features of every node type in a view. */
export async function fitInputs(
  view: GraphView,
  seed: number,
  level: InputLevel,
  { nodeFeatures = {}, extractors, progress }: NodeFeatureSettings & { progress?: Progress } = {},
): Promise<InputsState> {
  const { graph } = view;
  for (const type of Object.keys(nodeFeatures))
    if (!view.types.includes(nodeType(graph.schema, type).name) || level === "none")
      throw badInput(`The model reads no attributes of the node type ${type}.`, "Drop it from `node_features`.");
  const code = extractors === undefined ? undefined : await readText(extractors);
  const custom = customExtractors(code);
  const attributesOf = (type: string): Attribute[] => (level === "none" ? [] : nodeType(graph.schema, type).attributes);
  const types: TypeInputs[] = view.types.map((type) => ({
    type,
    plan: planNodeFeatures(attributesOf(type), nodeFeatures[type], custom),
    degrees: [],
  }));
  for (const fitted of level === "none" ? [] : types) {
    const { type, plan } = fitted;
    const drawn = new Random(seed, "fit", type).places(graph.nodeCount(type), FIT_SAMPLE).sort();
    const isPresent = await graph.present(type, drawn);
    const nodes = drawn.filter((_, at) => isPresent[at]);
    await fitNodeFeatures(plan, attributesOf(type), await graph.attributesOf(type, nodes), { custom, seed, progress });
    if (level === "all") fitted.degrees = (await view.degrees(type, nodes)).map(fitNumber);
  }
  return { types, code, readsHistory: true };
}

/** A run of input columns, and where they come from. */
export interface InputGroup extends ColumnGroup {
  origin: "attribute" | "degree" | "structure";

  isOfScoredType: boolean;
}

/** One node type's columns. */
interface TypeColumns {
  encoder: NodeEncoder;
  plain?: PlainColumn[];
  degrees: NumberEncoding[];
  start: number;
  /** When each node's attributes last changed. */
  changedAt: NodeCache<Float64Array>;
}

/**
 * What a model knows of a node before it looks at any neighbour, as one dense row: the encoded attributes and degrees,
 * in columns that belong to the node's type, and then its place in the graph.
 */
export class NodeInputs {
  readonly width: number;
  /** The last columns: each node's place in the graph. */
  readonly structure?: Matrix | Positions;
  readonly groups: InputGroup[] = [];
  /** How many rows were asked for as of a time that is older than the history kept. */
  tooOld = 0;
  private readonly bagCache: LRUCache<number, Entries>;
  private readonly watch: Watch;
  private readonly parts: TypeColumns[] = [];
  private encoded?: EncodedRows;

  constructor(
    readonly view: GraphView,
    readonly state: InputsState,
    private readonly idMapping: IdMapping,
    private readonly budget: CacheBudget,
  ) {
    this.bagCache = new LRUCache({
      maxSize: Math.max(1, Math.floor(budget.bytes)),
      sizeCalculation: ({ ids }) => BAG_BYTES + 24 * ids.length,
    });
    this.watch = view.watch((nodes) => {
      if (!nodes) this.bagCache.clear();
      else for (const node of nodes) this.bagCache.delete(node);
    });
    let start = 0;
    const addGroup = (group: Omit<InputGroup, "start" | "marksMissing">): void => {
      this.groups.push({ marksMissing: false, ...group, start });
      start += group.width;
    };
    for (const { type, plan, degrees } of state.types) {
      const features = new FeatureSet(plan, customExtractors(state.code));
      const { attributes } = nodeType(view.graph.schema, type);
      const encoder = new NodeEncoder(features, attributes);
      const isOfScoredType = type === view.plan.node;
      const changedAt = new NodeCache(view.graph, [attributeTable(type)], Float64Array, (nodes) =>
        view.graph.attributesChangedAt(type, nodes),
      );
      this.parts.push({ encoder, plain: plainColumnsOf(encoder, attributes), degrees, start, changedAt });
      for (const group of encoder.groups) addGroup({ ...group, origin: "attribute", isOfScoredType });
      for (const { name } of view.relations.filter(({ from }) => from === type).slice(0, degrees.length))
        addGroup({ name, kind: "number", width: 1, origin: "degree", isOfScoredType });
    }
    this.structure = state.positions ? new Positions(state.positions) : state.structure;
    const width = this.structure?.columns ?? 0;
    if (width > 0) addGroup({ name: "structure", kind: "vector", width, origin: "structure", isOfScoredType: true });
    // A graph with no attributes and no edges still needs a column.
    this.width = Math.max(1, start);
  }

  /** The encoder of the scored type. */
  get encoder(): NodeEncoder {
    return this.parts[0].encoder;
  }

  get isEncoded(): boolean {
    return this.encoded !== undefined;
  }

  /** Encodes every node now, for a job that will read them all more than once. Every worker calls it at the same point. */
  async encodeAll(workers: Workers, progress: Progress): Promise<void> {
    const width = this.width - (this.structure?.columns ?? 0);
    this.encoded ??= await EncodedRows.of(this.view, width, (...args) => this.writeEncoded(...args), workers, progress);
  }

  release(): void {
    this.encoded?.release();
    this.encoded = undefined;
  }

  /** Writes the row of `nodes[i]` to row `slots[i]` of `into`, with its attributes as of `times[i]` or else today's. */
  async write(nodes: Int32Array, into: Matrix, slots: Int32Array, times?: Float64Array): Promise<void> {
    await (this.encoded && !times
      ? this.encoded.write(nodes, into, slots)
      : this.writeEncoded(nodes, into, slots, times));
    if (!this.structure) return;
    const places = await this.idMapping.read(this.structure, nodes);
    for (let at = 0; at < slots.length; at++)
      into.values.set(places.row(at), (slots[at] + 1) * this.width - places.columns);
  }

  /** The same, without the nodes' places in the graph, for which `into` need have no columns. */
  async writeEncoded(nodes: Int32Array, into: Matrix, slots: Int32Array, times?: Float64Array): Promise<void> {
    const { view } = this;
    const { values, columns: width } = into;
    for (const [index, { type, rows, nodes: local }] of view.byType(nodes).entries()) {
      if (rows.length === 0) continue;
      const part = this.parts[index];
      const { encoder, degrees, start } = part;
      const own = rows.map((row) => slots[row]);
      await this.writeAttributes(type, part, local, into, own, view.timesOf(rows, times));
      const counts = degrees.length > 0 ? await view.degrees(type, local) : [];
      for (let each = 0; each < degrees.length; each++)
        for (let at = 0; at < own.length; at++)
          values[own[at] * width + start + encoder.width + each] = encodeNumber(degrees[each], counts[each][at]);
    }
  }

  /** Finds the places in `nodes` of those whose attributes have changed since their time, and gives their rows as of then. */
  async pastRows(nodes: Int32Array, times: ArrayLike<number>): Promise<{ places: Int32Array; rows: Matrix }> {
    const changed: number[] = [];
    for (const [index, { rows, nodes: local }] of this.view.byType(nodes).entries()) {
      const { encoder, changedAt } = this.parts[index];
      if (encoder.width === 0) continue;
      const changes = await changedAt.of(local);
      for (let at = 0; at < rows.length; at++) if (changes[at] >= times[rows[at]]) changed.push(rows[at]);
    }
    const places = Int32Array.from(changed);
    const rows = new Matrix(places.length, this.width);
    if (places.length > 0)
      await this.write(
        places.map((place) => nodes[place]),
        rows,
        range(0, places.length),
        Float64Array.from(places, (place) => times[place]),
      );
    return { places, rows };
  }

  volatile(nodes: Int32Array): Int32Array {
    return this.structure ? this.idMapping.volatile(nodes) : new Int32Array(0);
  }

  /** Nodes' categories and tokens, as sparse rows. Only those of the scored type have any. */
  async bags(nodes: Int32Array, leaveOut?: string, before?: Moments): Promise<Bags> {
    const { encoder, view, watch } = this;
    watch.catchUp();
    const count = view.graph.nodeCount(view.plan.node);
    // A pass over more nodes than the cache holds would only push each bag through it.
    const isScan = nodes.length >= SCAN && count * BAG_BYTES > this.budget.bytesFor("bags");
    const cache = leaveOut === undefined && before === undefined && !isScan ? this.bagCache : undefined;
    const bags = Array.from(nodes, (node) => (node < count ? cache?.get(node) : EMPTY_BAG));
    const absent = range(0, nodes.length).filter((row) => !bags[row]);
    const wanted = absent.map((row) => nodes[row]);
    const times = view.timesOf(absent, before);
    await watch.fill(
      async () => encoder.bags(await this.attributesOf(view.plan.node, wanted, times), leaveOut),
      (found) => {
        for (const [at, bag] of found.entries()) {
          bags[absent[at]] = bag;
          cache?.set(wanted[at], bag);
        }
      },
    );
    this.trimBags();
    return stackBags(bags as Entries[], encoder.vocabulary);
  }

  /** The features of some nodes of one type, by their numbers in the store. */
  async content(type: string, nodes: Int32Array): Promise<Content> {
    const { encoder } = this.parts[this.state.types.findIndex((each) => each.type === type)];
    return encoder.content(await this.attributesOf(type, nodes, this.view.timesOf(range(0, nodes.length))));
  }

  /** Brings the cached bags within their part of the budget. */
  trimBags(): void {
    while (this.bagCache.calculatedSize > this.budget.bytesFor("bags")) this.bagCache.pop();
  }

  /** Clears each of `slots`, and writes its node's encoded attributes. */
  private async writeAttributes(
    type: string,
    { encoder, plain, start }: TypeColumns,
    all: Int32Array,
    into: Matrix,
    allSlots: Int32Array,
    times?: Float64Array,
  ): Promise<void> {
    const left =
      plain && !times
        ? this.view.graph.records.inPlace?.((tableOf) =>
            encodePlainRows(tableOf(attributeTable(type)), plain, all, into, allSlots, start),
          )
        : undefined;
    if (left?.length === 0) return;
    const nodes = left?.map((at) => all[at]) ?? all;
    const slots = left?.map((at) => allSlots[at]) ?? allSlots;
    const { values, columns: width } = into;
    for (const slot of slots) values.fill(0, slot * width, (slot + 1) * width);
    const size = this.view.graph.records.inPlace ? DECODED_ROWS : nodes.length;
    for (const [part, first] of batches(nodes, size)) {
      const tooOld = new Set<number>();
      const attributes = await this.attributesOf(type, part, times?.subarray(first, first + size), (row) =>
        tooOld.add(row),
      );
      this.tooOld += tooOld.size;
      await encoder.write(attributes, values, (at) => slots[first + at] * width + start);
    }
  }

  private attributesOf(
    type: string,
    nodes: Int32Array,
    times?: Float64Array,
    onTooOld?: (row: number) => void,
  ): Promise<AttributeValue[][]> {
    const { graph } = this.view;
    return times ? graph.attributesAsOf(type, nodes, times, onTooOld) : graph.attributesOf(type, nodes);
  }
}
