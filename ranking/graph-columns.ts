/**
 * Columns that come from the graph, for a sample's user or item. SIDE is `user` or `item`.
 *
 *     SIDE.ATTRIBUTE                 SIDE.history.EDGE              the neighbours' ids, the latest last
 *     SIDE.degree.EDGE               SIDE.times.EDGE                their edges' times
 *     SIDE.embedding.MODEL           SIDE.history.EDGE.ATTRIBUTE    their attributes
 *     match.MODEL                    the product of the two embeddings
 */
import { badInput, choices, quoted } from "../core/errors.js";
import { type AttributeValue, directionsOf, nodeType, type Relation, type Schema } from "../core/schema.js";
import type { ColumnKind, RawValue } from "../features/extractors/extractor.js";
import type { Column } from "../features/feature-set.js";
import type { Side } from "../gnn/recall/metapaths.js";
import type { RecallModel } from "../gnn/recall/model.js";
import type { EdgeLists } from "../graph-store/edge-lists.js";
import type { Graph } from "../graph-store/graph.js";
import { NeighborSampler } from "../graph-store/neighbor-sampler.js";

export type SideTypes = Partial<Record<Side, string>>;

const HISTORY = 200;
const DAY = 864e5;

type Recipe = { kind: ColumnKind } & (
  | { what: "attribute"; side: Side; place: number }
  | { what: "degree" | "history" | "times"; side: Side; step: Relation; place?: number }
  | { what: "embedding"; side: Side; model: string }
  | { what: "match"; model: string }
);

/** Every column that the graph itself offers. */
function recipesOf(schema: Schema, types: SideTypes): Map<string, Recipe> {
  const recipes = new Map<string, Recipe>();
  for (const [side, type] of Object.entries(types) as [Side, string][]) {
    for (const [place, { name, kind }] of nodeType(schema, type).attributes.entries())
      recipes.set(`${side}.${name}`, { what: "attribute", kind, side, place });
    for (const step of schema.edges.flatMap(directionsOf).filter(({ from }) => from === type)) {
      recipes.set(`${side}.degree.${step.name}`, { what: "degree", kind: "number", side, step });
      recipes.set(`${side}.history.${step.name}`, { what: "history", kind: "tokens", side, step });
      if (step.edge.timed) recipes.set(`${side}.times.${step.name}`, { what: "times", kind: "tokens", side, step });
      for (const [place, { name }] of nodeType(schema, step.to).attributes.entries())
        recipes.set(`${side}.history.${step.name}.${name}`, { what: "history", kind: "tokens", side, step, place });
    }
  }
  return recipes;
}

export const isGraphColumn = (name: string): boolean => /^(user|item|match)\./.test(name);

/** The recall model that a column reads, if it reads one. */
export const modelOf = (name: string): string | undefined =>
  /^(?:match|(?:user|item)\.embedding)\.(.+)$/.exec(name)?.[1];

/** The columns that `user.*` and `item.*` stand for: attributes, and degrees that cannot show a sample's own edge. */
export function plainColumns(schema: Schema, types: SideTypes, hasTimes = true): string[] {
  const isSafe = (recipe: Recipe): boolean =>
    recipe.what === "attribute" ||
    (recipe.what === "degree" &&
      ((hasTimes && recipe.step.edge.timed) || recipe.step.to !== types[recipe.side === "user" ? "item" : "user"]));
  return [...recipesOf(schema, types)].flatMap(([name, recipe]) => (isSafe(recipe) ? [name] : []));
}

export function recipeOf(schema: Schema, types: SideTypes, name: string): Recipe {
  const [recipes, model] = [recipesOf(schema, types), modelOf(name)];
  const side = name.split(".")[0] as Side | "match";
  const lacking = (side === "match" ? (["user", "item"] as const) : [side]).find((each) => !types[each]);
  if (lacking)
    throw badInput(
      `${name} needs the samples' ${lacking}.`,
      `Name its column with \`${lacking}:\`, and its node type with \`${lacking}_type:\`.`,
    );
  if (model)
    return side === "match"
      ? { what: "match", kind: "number", model }
      : { what: "embedding", kind: "vector", side, model };
  const recipe = recipes.get(name);
  if (recipe) return recipe;
  throw badInput(`The graph has nothing by the name ${quoted(name)}.`, choices(name, [...recipes.keys()]));
}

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

export class GraphColumns {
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
