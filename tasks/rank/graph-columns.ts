/**
 * Columns that come from the graph, for a sample's user or item. SIDE is `user` or `item`.
 *
 *     SIDE.ATTRIBUTE                 SIDE.history.EDGE              the neighbours' ids, the latest last
 *     SIDE.degree.EDGE               SIDE.times.EDGE                their edges' times
 *     SIDE.embedding.MODEL           SIDE.history.EDGE.ATTRIBUTE    their attributes
 *     match.MODEL                    the product of the two embeddings
 */
import { badInput, choices, quoted } from "../../core/errors.js";
import { nodeType, type Relation, relationsOf, type Schema } from "../../core/schema.js";
import type { ColumnKind } from "../../features/extractors/extractor.js";
import type { Side } from "../../gnn/towers/metapaths.js";

export type SideTypes = Partial<Record<Side, string>>;

export type Recipe = { kind: ColumnKind } & (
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
    for (const step of relationsOf(schema, type)) {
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
