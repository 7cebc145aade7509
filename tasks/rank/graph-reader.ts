/** Reads the columns of graph-columns.ts for a batch of samples. */

import { countBelow, dot, groupBy, range } from "../../core/arrays.js";
import { badInput } from "../../core/errors.js";
import { remembered } from "../../core/remembered.js";
import { type AttributeValue, type Relation, relationsOf } from "../../core/schema.js";
import { DAY } from "../../core/time.js";
import type { RawValue } from "../../features/extractors/extractor.js";
import type { Column } from "../../features/feature-set.js";
import type { Side } from "../../gnn/towers/metapaths.js";
import type { EdgeLists } from "../../graph-store/edge-lists.js";
import type { Graph } from "../../graph-store/graph.js";
import { NodeColumns } from "../../graph-store/node-columns.js";
import type { CacheBudget } from "../../sampling/cache-budget.js";
import type { EdgeMask } from "../../sampling/edge-mask.js";
import { GraphView } from "../../sampling/graph-view.js";
import type { Visibility } from "../../sampling/sample-spec.js";
import type { Matrix } from "../../tensor/matrix.js";
import type { RecallModel } from "../recall/model.js";
import { type Recipe, recipeOf, type SideTypes } from "./graph-columns.js";
import { pairMasks } from "./own-edges.js";

const HISTORY = 200;

/** The times, unless they hide no edge of the step: a draw with none can come from a cache. */
const cutOf = ({ edge }: Relation, times: Float64Array): Float64Array | undefined =>
  edge.timed && times.some(Number.isFinite) ? times : undefined;

/** The samples' users, items and times. A time is infinite where there is none. */
export interface Keys {
  user: (string | null)[];
  item: (string | null)[];
  times: Float64Array;
}

export interface Embeddings {
  embeddings(side: Side, nodes: Int32Array, visibility: Visibility): Promise<Matrix>;
  /** The steps along which a sample's own edge is to be hidden. */
  readonly hides?: readonly Relation[];
}

/** In training, what stands in for a recall model. A sample of no fold has missing values. */
export interface CrossFit {
  folds: Embeddings[];
  foldOf(user: string | null, item: string | null, time: number): number;
  close(): Promise<void>;
}

export interface TimeRules {
  /** See `InputsState`. */
  existsAsOf?: boolean;
  /** Whether an attribute is missing where its value at the sample's time is no longer kept. */
  hidesTooOld?: boolean;
}

/** One side's distinct (node, time) pairs, and each row's place among them, or −1 for an id that the graph lacks. */
interface Distinct {
  nodes: Int32Array;
  times: Float64Array;
  places: number[];
}

interface PastAttributes {
  values: AttributeValue[][];
  /** The cells that have only the oldest value kept. */
  old: [at: number, attribute: number][];
}

/** One batch's reads. Each is made once, whichever columns need it, and all at the same time. */
class Reads {
  /** The rows that read an attribute as of a time for which the store no longer has it. */
  readonly tooOld = new Set<number>();
  private readonly started = new Map<string, Promise<unknown>>();

  constructor(
    private readonly view: GraphView,
    private readonly types: SideTypes,
    private readonly models: ReadonlyMap<string, Embeddings>,
    private readonly keys: Keys,
    private readonly rules: TimeRules,
  ) {}

  private get graph(): Graph {
    return this.view.graph;
  }

  /** Items are met again and again, and so are kept. Users are too many. */
  private columnsOf(type: string): NodeColumns | undefined {
    return type === this.types.item ? NodeColumns.of(this.graph, type) : undefined;
  }

  async column(recipe: Recipe): Promise<RawValue[]> {
    if (recipe.what === "match") {
      const [users, items] = await Promise.all(
        (["user", "item"] as const).map(
          (side) => this.column({ ...recipe, what: "embedding", side }) as Promise<(Float32Array | null)[]>,
        ),
      );
      return users.map((user, row) => user && items[row] && dot(user, items[row]));
    }
    const distinct = await this.distinct(recipe.side);
    if (recipe.what === "history" || recipe.what === "times") return this.history(recipe, distinct);
    if (recipe.what === "attribute") {
      const values = await this.attributes(recipe.side, distinct, recipe.place);
      return distinct.places.map((at) => (at < 0 ? null : values[at][recipe.place]));
    }
    const values = await this.once<RawValue[]>(JSON.stringify({ ...recipe, kind: undefined }), async () =>
      recipe.what === "embedding"
        ? this.embeddings(recipe.model, recipe.side, distinct)
        : [...(await this.view.samplerOf(recipe.step).degrees(distinct.nodes, cutOf(recipe.step, distinct.times)))],
    );
    return distinct.places.map((at) => (at < 0 ? null : values[at]));
  }

  /** Every attribute of one side's nodes. `used` is the one that the caller reads, if it reads only one. */
  private async attributes(side: Side, distinct: Distinct, used?: number): Promise<AttributeValue[][]> {
    const { values, old } = await this.readAttributes(side, distinct);
    const stale = old.flatMap(([at, attribute]) => (attribute === (used ?? attribute) ? [at] : []));
    this.noteTooOld(distinct.places, stale);
    return values;
  }

  private readAttributes(side: Side, { nodes, times }: Distinct): Promise<PastAttributes> {
    return this.once(`${side} attributes`, () => this.pastAttributes(this.types[side] as string, nodes, times));
  }

  private async pastAttributes(type: string, nodes: Int32Array, times: Float64Array): Promise<PastAttributes> {
    const { hidesTooOld } = this.rules;
    const old: PastAttributes["old"] = [];
    // That rule also shows a value that was set at the sample's very time.
    const moments = hidesTooOld ? times.map((time) => time + 1) : times;
    const onTooOld = (row: number, attribute: number): void => void old.push([row, attribute]);
    const values = await (this.columnsOf(type)?.attributesAsOf(nodes, moments, onTooOld) ??
      this.graph.attributesAsOf(type, nodes, moments, onTooOld));
    if (hidesTooOld) for (const [at, attribute] of old.splice(0)) values[at][attribute] = null;
    return { values, old };
  }

  /** The places of the nodes that had neither an attribute nor an edge by their time. */
  private async unknownByThen(side: Side, distinct: Distinct): Promise<Set<number>> {
    const { nodes, times } = distinct;
    const { values } = await this.readAttributes(side, distinct);
    let open = range(0, nodes.length).filter((at) => values[at].every((value) => value === null));
    for (const step of relationsOf(this.graph.schema)) {
      if (step.from !== this.types[side] || open.length === 0) continue;
      const asked = open.map((at) => nodes[at]);
      const moments = Float64Array.from(open, (at) => times[at]);
      const degrees = await this.view.samplerOf(step).degrees(asked, cutOf(step, moments));
      open = open.filter((_, each) => degrees[each] === 0);
    }
    return new Set(open);
  }

  private noteTooOld(places: readonly number[], old: readonly number[]): void {
    if (old.length === 0) return;
    const isOld = new Set(old);
    for (const [row, at] of places.entries()) if (isOld.has(at)) this.tooOld.add(row);
  }

  private once<T>(name: string, read: () => Promise<T>): Promise<T> {
    return remembered(this.started, name, read);
  }

  private distinct(side: Side): Promise<Distinct> {
    return this.once(side, async () => {
      const ids = [...new Set(this.keys[side].map((id) => id ?? ""))];
      const { graph } = this;
      const { existsAsOf } = this.rules;
      const type = this.types[side] as string;
      const count = graph.nodeCount(type);
      const named = await (this.columnsOf(type)?.lookUp(ids) ?? graph.lookUp(type, ids));
      const known = named.filter((node) => node >= 0 && node < count);
      const present = existsAsOf ? undefined : await graph.present(type, known);
      let next = 0;
      const found = named.map((node) => (node >= 0 && node < count && present?.[next++] !== 0 ? node : -1));
      const [indexes, seen] = [new Map(ids.map((id, at) => [id, found[at]])), new Map<number, number>()];
      const [nodes, times]: number[][] = [[], []];
      const places = this.keys[side].map((id, row) => {
        const [node, time] = [indexes.get(id ?? "") ?? -1, this.keys.times[row]];
        if (node >= 0 && times[seen.get(node) ?? -1] !== time) {
          seen.set(node, nodes.push(node) - 1);
          times.push(time);
        }
        return seen.get(node) ?? -1;
      });
      const distinct = { nodes: new Int32Array(nodes), times: new Float64Array(times), places };
      if (!existsAsOf) return distinct;
      const unknown = await this.unknownByThen(side, distinct);
      return { ...distinct, places: places.map((at) => (unknown.has(at) ? -1 : at)) };
    });
  }

  private async history(
    { what, side, step, place }: Recipe & { step: Relation; side: Side; place?: number },
    { nodes, times, places }: Distinct,
  ): Promise<RawValue[]> {
    const { graph, types } = this;
    const lists = await this.once<EdgeLists>(`${side} ${step.name}`, () =>
      this.view.samplerOf(step).draw(nodes, {
        fanout: HISTORY,
        strategy: step.edge.timed ? "recent" : "uniform",
        key: 0,
        before: times,
      }),
    );
    const { offsets, values } = lists;
    const moments = new Float64Array(values.length);
    for (const [at, time] of times.entries()) moments.fill(time, offsets[at], offsets[at + 1]);
    const attributeCells = async (attribute: number): Promise<string[]> => {
      const past = await this.pastAttributes(step.to, values, moments);
      const stale = past.old.flatMap(([edge, each]) => (each === attribute ? [countBelow(offsets, edge + 1) - 1] : []));
      this.noteTooOld(places, stale);
      return past.values.map((row) => String(row[attribute] ?? ""));
    };
    const cells =
      what === "times"
        ? [...(lists.times ?? [])]
        : await (place === undefined ? graph.idsOf(step.to, values) : attributeCells(place));
    // Where either has no time, the edge that a sample stands for may be in the graph, and would give its label away.
    const other = side === "user" ? "item" : "user";
    const partners = step.to === types[other] ? await this.distinct(other) : undefined;
    const wholes = Array.from(nodes, (_, at) => cells.slice(offsets[at], offsets[at + 1]).reverse());
    return places.map((at, row) => {
      const partner = partners?.nodes[partners.places[row]];
      if (at < 0 || partner === undefined || (step.edge.timed && Number.isFinite(times[at]))) return wholes[at] ?? null;
      return wholes[at].filter((_, back) => values[offsets[at + 1] - 1 - back] !== partner);
    });
  }

  private async ownEdges(steps: readonly Relation[]): Promise<EdgeMask[]> {
    const [users, items] = await Promise.all([this.distinct("user"), this.distinct("item")]);
    const rows = range(0, users.places.length).filter((row) => users.places[row] >= 0 && items.places[row] >= 0);
    const nodesOf = ({ nodes, places }: Distinct): Int32Array => rows.map((row) => nodes[places[row]]);
    return pairMasks(steps, nodesOf(users), nodesOf(items));
  }

  /** A user and their neighbours are as of the sample's time, and further nodes as of the start of its day, so that samples can share a pass. */
  private async embeddings(name: string, side: Side, distinct: Distinct): Promise<RawValue[]> {
    const { nodes, times } = distinct;
    // The network reads them all, and does not say for which sample.
    if (side === "user" && this.rules.existsAsOf) await this.attributes(side, distinct);
    const model = this.models.get(name) as Embeddings;
    const hidden =
      model.hides?.length && this.types.user && this.types.item ? await this.ownEdges(model.hides) : undefined;
    const days = groupBy(times.keys(), (at) => Math.floor(times[at] / DAY) * DAY);
    const rows: RawValue[] = [];
    for (const [before, places] of days) {
      const visibility = Number.isFinite(before)
        ? { hidden, sharedBefore: before, before: Float64Array.from(places, (at) => times[at]) }
        : { hidden };
      const ofDay = Int32Array.from(places, (at) => nodes[at]);
      const vectors = await model.embeddings(side, ofDay, visibility);
      for (const [row, at] of places.entries()) rows[at] = vectors.row(row);
    }
    return rows;
  }
}

export class GraphReader {
  /** By the name of the model that each stands in for. */
  readonly crossFits = new Map<string, CrossFit>();
  private readonly recipes: Recipe[];
  private readonly view: GraphView;

  constructor(
    readonly graph: Graph,
    private readonly types: SideTypes,
    columns: readonly Column[],
    readonly models: ReadonlyMap<string, RecallModel>,
    budget: CacheBudget,
  ) {
    this.recipes = columns.map(({ name, kind }) => {
      const recipe = recipeOf(graph.schema, types, name);
      if (recipe.kind === kind) return recipe;
      throw badInput(`The model reads ${name} as ${kind}, and the graph has it as ${recipe.kind}.`, "Train again.");
    });
    const sides = Object.values(types).filter(Boolean);
    const edges = graph.schema.edges.filter(({ from, to }) => sides.includes(from) || sides.includes(to));
    const plan = { node: sides[0], edges: edges.map(({ name }) => name), strategy: "uniform" as const };
    // A stream reads for a long time, so edges expire by the clock on any graph.
    this.view = new GraphView(graph, plan, budget, "live");
  }

  /** For each column, a value for each row; and how many rows are older than the history of an attribute that they read. */
  async read(keys: Keys, rules: TimeRules): Promise<{ columns: RawValue[][]; tooOld: number }> {
    await this.graph.refresh();
    const reads = new Reads(this.view, this.types, this.models, keys, rules);
    const folded = new Map([...this.crossFits].map(([name, each]) => [name, this.byFold(name, each, keys, rules)]));
    const columns = await Promise.all(
      this.recipes.map(async (recipe) => {
        const folds = "model" in recipe && folded.get(recipe.model);
        if (!folds) return reads.column(recipe);
        const values = new Array<RawValue>(keys.times.length).fill(null);
        for (const { rows, reads: ofFold } of folds) {
          for (const [at, value] of (await ofFold.column(recipe)).entries()) values[rows[at]] = value;
          for (const at of ofFold.tooOld) reads.tooOld.add(rows[at]);
        }
        return values;
      }),
    );
    return { columns, tooOld: reads.tooOld.size };
  }

  private byFold(
    name: string,
    { folds, foldOf }: CrossFit,
    { user, item, times }: Keys,
    rules: TimeRules,
  ): { rows: number[]; reads: Reads }[] {
    const members = folds.map((): number[] => []);
    for (const [row, time] of times.entries()) members[foldOf(user[row], item[row], time)]?.push(row);
    return members.map((rows, fold) => {
      const keys = {
        user: rows.map((row) => user[row]),
        item: rows.map((row) => item[row]),
        times: Float64Array.from(rows, (row) => times[row]),
      };
      return { rows, reads: new Reads(this.view, this.types, new Map([[name, folds[fold]]]), keys, rules) };
    });
  }
}
