/** Reads the columns of graph-columns.ts for a batch of samples. */
import { badInput } from "../core/errors.js";
import type { AttributeValue, Relation } from "../core/schema.js";
import type { RawValue } from "../features/extractors/extractor.js";
import type { Column } from "../features/feature-set.js";
import type { Side } from "../gnn/recall/metapaths.js";
import type { RecallModel } from "../gnn/recall/model.js";
import type { EdgeLists } from "../graph-store/edge-lists.js";
import type { Graph } from "../graph-store/graph.js";
import { NeighborSampler } from "../graph-store/neighbor-sampler.js";
import { type Recipe, recipeOf, type SideTypes } from "./graph-columns.js";

const HISTORY = 200;
const DAY = 864e5;

function dot(a: Float32Array, b: Float32Array): number {
  let total = 0;
  for (let at = 0; at < a.length; at++) total += a[at] * b[at];
  return total;
}

/** The samples' users, items and times. A time is infinite where there is none. */
export interface Keys {
  user: (string | null)[];
  item: (string | null)[];
  times: Float64Array;
}

/** One side's distinct (node, time) pairs, and each row's place among them, or −1 for an id that the graph lacks. */
interface Distinct {
  nodes: Int32Array;
  times: Float64Array;
  places: number[];
}

/** One batch's reads. Each is made once, whichever columns need it, and all at the same time. */
class Reads {
  private readonly started = new Map<string, Promise<unknown>>();

  constructor(
    private readonly graph: Graph,
    private readonly types: SideTypes,
    private readonly models: ReadonlyMap<string, RecallModel>,
    private readonly keys: Keys,
  ) {}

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
    const values = await this.once(
      JSON.stringify({ ...recipe, kind: undefined, place: undefined }),
      async (): Promise<RawValue[] | AttributeValue[][]> => {
        if (recipe.what === "embedding") return this.embeddings(recipe.model, recipe.side, distinct);
        if (recipe.what === "attribute")
          return this.graph.attributesAsOf(this.types[recipe.side] as string, distinct.nodes, distinct.times);
        return [...(await this.sampler(recipe.step).degrees(distinct.nodes, distinct.times))];
      },
    );
    return distinct.places.map((at) =>
      at < 0
        ? null
        : recipe.what === "attribute"
          ? (values[at] as AttributeValue[])[recipe.place]
          : (values[at] as RawValue),
    );
  }

  private once<T>(name: string, read: () => Promise<T>): Promise<T> {
    if (!this.started.has(name)) this.started.set(name, read());
    return this.started.get(name) as Promise<T>;
  }

  private sampler(step: Relation): NeighborSampler {
    return new NeighborSampler(this.graph.adjacency(step));
  }

  private distinct(side: Side): Promise<Distinct> {
    return this.once(side, async () => {
      const ids = [...new Set(this.keys[side].map((id) => id ?? ""))];
      const found = await this.graph.indexesOf(this.types[side] as string, ids);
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
      return { nodes: new Int32Array(nodes), times: new Float64Array(times), places };
    });
  }

  private async history(
    { what, side, step, place }: Recipe & { step: Relation; side: Side; place?: number },
    { nodes, times, places }: Distinct,
  ): Promise<RawValue[]> {
    const { graph, types } = this;
    const lists = await this.once<EdgeLists>(`${side} ${step.name}`, () =>
      this.sampler(step).draw(nodes, {
        fanout: HISTORY,
        strategy: step.edge.timed ? "recent" : "uniform",
        key: 0,
        before: times,
      }),
    );
    const { offsets, values } = lists;
    const moments = new Float64Array(values.length);
    for (const [at, time] of times.entries()) moments.fill(time, offsets[at], offsets[at + 1]);
    const cells =
      what === "times"
        ? [...(lists.times ?? [])]
        : place === undefined
          ? await graph.idsOf(step.to, values)
          : (await graph.attributesAsOf(step.to, values, moments)).map((row) => String(row[place] ?? ""));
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

  /** A user's own edges count up to the sample's time, and others' up to the start of its day, so that samples can share a pass. */
  private async embeddings(name: string, side: Side, { nodes, times }: Distinct): Promise<RawValue[]> {
    const model = this.models.get(name) as RecallModel;
    const days = new Map<number, number[]>();
    for (const [at, time] of times.entries()) {
      const day = side === "user" ? Math.floor(time / DAY) * DAY : 0;
      days.get(day)?.push(at) ?? days.set(day, [at]);
    }
    const rows: RawValue[] = [];
    for (const [before, places] of days) {
      const blinds = { before, rootsBefore: Float64Array.from(places, (at) => times[at]) };
      const vectors = await model.embeddings(
        side,
        Int32Array.from(places, (at) => nodes[at]),
        blinds,
      );
      for (const [row, at] of places.entries()) rows[at] = vectors.row(row);
    }
    return rows;
  }
}

export class GraphReader {
  private readonly recipes: Recipe[];

  constructor(
    private readonly graph: Graph,
    private readonly types: SideTypes,
    columns: readonly Column[],
    readonly models: ReadonlyMap<string, RecallModel>,
  ) {
    this.recipes = columns.map(({ name, kind }) => {
      const recipe = recipeOf(graph.schema, types, name);
      if (recipe.kind === kind) return recipe;
      throw badInput(`The model reads ${name} as ${kind}, and the graph has it as ${recipe.kind}.`, "Train again.");
    });
  }

  /** For each column, a value for each row. */
  async read(keys: Keys): Promise<RawValue[][]> {
    await this.graph.refresh();
    const reads = new Reads(this.graph, this.types, this.models, keys);
    return Promise.all(this.recipes.map((recipe) => reads.column(recipe)));
  }
}
