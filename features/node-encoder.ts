/** Features' outputs as a graph model reads them: a dense row for each node, and a sparse bag of its ids. */
import type { Attribute, AttributeValue } from "../core/schema.js";
import { Matrix } from "../tensor/matrix.js";
import { type Bags, stackBags } from "./bags.js";
import { type BuiltFeature, DENSE_WIDTH, type Entries, type Output } from "./extractors/extractor.js";
import type { FeatureSet } from "./feature-set.js";
import { columnReader } from "./node-plan.js";

/** The dense columns that one feature fills. */
export interface ColumnGroup {
  name: string;
  /** The attribute that it reads, if it reads just one. */
  attribute?: string;
  /** `topics` blend many ids in each column. `category` and `tokens` have a column for each id. */
  kind: "number" | "vector" | "category" | "tokens" | "topics";
  start: number;
  width: number;
  /** Whether the last column marks a missing value, as it does where training met any. */
  marksMissing: boolean;
  /** How many of a bag's ids are its. */
  ids?: number;
}

/** Features with nothing blended, for measuring how alike nodes are. */
export interface Content {
  /** Ids and numbers. A missing value has no entry. */
  sparse: Bags;
  /** Vectors. A missing one is zeros. */
  dense: Matrix;
  /** Each feature's columns, in one or the other. */
  groups: (Pick<ColumnGroup, "name" | "kind" | "start" | "width"> & { isDense: boolean })[];
}

type Rows = readonly AttributeValue[][];

function append(bag: Entries, first: number, output: Output): void {
  if (output === null) return;
  const { ids, values } = entriesOf(output);
  for (let at = 0; at < ids.length; at++) {
    bag.ids.push(first + ids[at]);
    bag.values.push(values[at]);
  }
}

const entriesOf = (output: Output): Entries =>
  typeof output === "number" ? { ids: [output], values: [1] } : (output as Entries);

function addRow({ columns, values }: Matrix, row: number, weight: number, out: Float32Array, offset: number): void {
  for (let from = row * columns, to = offset, end = offset + columns; to < end; from++, to++)
    out[to] += weight * values[from];
}

function addIds({ dense }: BuiltFeature, { ids, values }: Entries, out: Float32Array, offset: number): void {
  for (let at = 0; at < ids.length; at++) {
    if (dense instanceof Matrix) addRow(dense, ids[at], values[at], out, offset);
    else if (dense !== "first" || ids[at] < DENSE_WIDTH) out[offset + (ids[at] % DENSE_WIDTH)] += values[at];
  }
}

export class NodeEncoder {
  readonly groups: ColumnGroup[] = [];
  readonly width: number = 0;
  /** The number of ids over all features. */
  readonly vocabulary: number = 0;
  private readonly columnsOf: ReturnType<typeof columnReader>;

  /** `attributes` are those of the rows to encode. */
  constructor(
    readonly features: FeatureSet,
    attributes: readonly Attribute[],
  ) {
    const { plan, used } = features;
    this.columnsOf = columnReader(plan, attributes);
    for (const { place, name, kind, size, dense } of used) {
      const { inputs, mayBeMissing: marksMissing = false } = plan.features[place];
      const column = inputs.length === 1 ? plan.columns[inputs[0]] : undefined;
      const group = { name, attribute: column?.name, start: this.width, marksMissing };
      if (kind === "number" || kind === "vector")
        this.groups.push({ ...group, kind, width: size + Number(marksMissing) });
      else {
        const isBlended = dense !== "first" && size > DENSE_WIDTH;
        const isSingle = kind === "id" || (dense === "first" && plan.features[place].options.as === "category");
        const filled = dense instanceof Matrix ? dense.columns : Math.min(size, DENSE_WIDTH);
        const form = isBlended ? "topics" : isSingle ? "category" : "tokens";
        this.groups.push({ ...group, kind: form, width: filled + Number(marksMissing), ids: size });
        this.vocabulary += size;
      }
      this.width += this.groups[this.groups.length - 1].width;
    }
  }

  /** Writes each row's dense columns into `out`, which starts as zeros. */
  async write(rows: Rows, out: Float32Array, offsetOf: (row: number) => number): Promise<void> {
    const outputs = await this.features.transform(this.columnsOf(rows));
    for (const [at, feature] of this.features.used.entries()) {
      const { kind, start, width, marksMissing } = this.groups[at];
      for (let row = 0; row < rows.length; row++) {
        const output = outputs[row][feature.place];
        const offset = offsetOf(row) + start;
        if (output === null) {
          if (marksMissing) out[offset + width - 1] = 1;
        } else if (kind === "number") out[offset] = output as number;
        else if (kind === "vector") out.set(output as Float32Array, offset);
        else addIds(feature, entriesOf(output), out, offset);
      }
    }
  }

  /** Each row's ids, which keep the rare terms that the dense columns blur. `leaveOut` names a feature. */
  async bags(rows: Rows, leaveOut?: string): Promise<Entries[]> {
    const features = this.features.used.filter((_, at) => this.groups[at].ids !== undefined);
    const outputs = await this.features.transform(this.columnsOf(rows), features);
    return outputs.map((row) => {
      const bag: Entries = { ids: [], values: [] };
      let first = 0;
      for (const { name, place, size } of features) {
        if (name !== leaveOut) append(bag, first, row[place]);
        first += size;
      }
      return bag;
    });
  }

  async content(rows: Rows): Promise<Content> {
    const { used } = this.features;
    const ends = { dense: 0, sparse: 0 };
    const groups = this.groups.map(({ name, kind }, at) => {
      const side = kind === "vector" ? "dense" : "sparse";
      const start = ends[side];
      ends[side] += used[at].size;
      return { name, kind, start, width: used[at].size, isDense: side === "dense" };
    });
    const dense = new Matrix(rows.length, ends.dense);
    const bags = (await this.features.transform(this.columnsOf(rows))).map((outputs, row) => {
      const bag: Entries = { ids: [], values: [] };
      for (const [at, { kind, start }] of groups.entries()) {
        const output = outputs[used[at].place];
        if (output === null) continue;
        if (kind === "vector") dense.row(row).set(output as Float32Array, start);
        else append(bag, start, kind === "number" ? { ids: [0], values: [output as number] } : output);
      }
      return bag;
    });
    return { sparse: stackBags(bags, ends.sparse), dense, groups };
  }
}
