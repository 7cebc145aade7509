/** From a job and a preview of its table to the features, and the columns that they read. */
import { readText } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { identifierOf } from "../../core/expression.js";
import type { Progress } from "../../core/progress.js";
import type { InputName } from "../../features/extractors/extractor.js";
import { type Column, type FeatureSpec, placeOf, planFeatures } from "../../features/feature-set.js";
import type { Graph } from "../../graph-store/graph.js";
import { type ColumnGuess, guessColumn } from "../../loaders/graph/guess-columns.js";
import { findColumn, folded, hasColumn } from "../../loaders/tables/column-names.js";
import { dialectOf } from "../../loaders/tables/dialect.js";
import { isLibsvm } from "../../loaders/tables/files.js";
import type { Nested } from "../../training/registry/nested.js";
import { Registry } from "../../training/registry/registry.js";
import { towersOnly } from "../recall/kept-towers.js";
import type { InputsState } from "./format.js";
import { isGraphColumn, modelOf, plainColumns, recipeOf, type SideTypes } from "./graph-columns.js";
import { type Candidate, candidateOf, inferFeatures } from "./infer.js";
import { extractorsOf } from "./inputs.js";
import { OFFSET, type RankSettings } from "./options.js";
import { rolesOf, typesOf } from "./roles.js";
import type { TablePreview } from "./sample-table.js";

async function towersOf(reference: string, types: SideTypes, graph: Graph, models?: string): Promise<Nested> {
  const { task, taskFormat, state, job, metrics, name } = await Registry.use(models, (registry) =>
    registry.load(reference),
  );
  const kept = task === "recall" ? towersOnly(name, { taskFormat, state, job, metrics }) : undefined;
  const [network] = Object.values(kept?.state.networks ?? {});
  const target = graph.schema.edges.find((edge) => edge.name === network?.towers.plan.target);
  if (!kept || !target || (types.user ?? target.from) !== target.from || (types.item ?? target.to) !== target.to)
    throw badInput(
      `${name} has no embeddings of these users and items.`,
      "Name a recall model that has the channel gnn or dnn.",
    );
  return kept;
}

function entriesOf({ features = ["*"] }: RankSettings): (string | FeatureSpec)[] {
  if (Array.isArray(features)) return features;
  return Object.entries(features).map(([name, spec]) =>
    spec === null ? name : typeof spec === "string" ? { name, type: spec } : { ...spec, name },
  );
}

/** The features of a job, not yet fitted. `labels` are columns of the table, and `model` is `stream` for any that learns from one. */
export async function planInputs(
  graph: Graph,
  table: TablePreview,
  settings: RankSettings,
  labels: string[],
  model: string,
  { models, progress }: { models?: string; progress: Progress },
): Promise<InputsState> {
  const { header, cells } = table;
  const { samples = "", where, decimal, timeFormat, verbatim } = settings;
  const [roles, isKeyed] = [rolesOf(table, settings), model === "stream"];
  const types = graph.exists ? await typesOf(graph, table, roles, settings) : {};
  const guesses = header.map((name, at) => guessColumn(name, cells[at]));
  const items = new Set(cells[header.indexOf(roles.item ?? "")]);
  const candidates = new Map(
    guesses.map((guess): [string, Candidate | undefined] => {
      const { name } = guess;
      if (name === roles.time) return [name, { name, kind: "time", distinct: 0 }];
      if (name === "features" && isLibsvm(samples)) return [name, { name, kind: "sparse", distinct: 0 }];
      return [name, candidateOf(guess, table, items, name === roles.user || name === roles.item, isKeyed)];
    }),
  );
  const graphKind = (name: string): Column["kind"] => recipeOf(graph.mustExist().schema, types, name).kind;
  const inTable = (name: string): string | undefined =>
    hasColumn(header, name)
      ? header[findColumn(header, name, samples)]
      : header.find((each) => folded(identifierOf(each)) === folded(name));
  const column = ({ name, kind }: InputName, must: boolean): Column | undefined => {
    const spelled = inTable(name);
    if (spelled !== undefined && labels.includes(spelled))
      throw badInput(`${spelled} is a label.`, "Leave it out of the features.");
    const guessed = candidates.get(spelled ?? "")?.kind ?? "category";
    if (spelled !== undefined)
      return { name: spelled, kind: kind ?? (guessed === "sparse" || guessed === "items" ? "tokens" : guessed) };
    if (!must) return undefined;
    // In an expression, user.age is spelled user_age.
    const dotted = plainColumns(graph.schema, types).find((each) => identifierOf(each) === name) ?? name;
    return isGraphColumn(dotted)
      ? { name: dotted, kind: graphKind(dotted) }
      : { name: header[findColumn(header, name, samples)], kind: "category" };
  };

  const entries = entriesOf(settings);
  const listed = entries.filter((entry) => typeof entry !== "string");
  const offset = settings.offset && header[findColumn(header, settings.offset, samples)];
  if (offset) listed.push({ name: OFFSET, type: "raw", column: offset, default: 0 });
  const ignored = [
    ...labels,
    roles.weight,
    offset,
    ...(roles.group === roles.user ? [] : [roles.group]),
    ...(settings.ignore ?? []).map((name) => (isGraphColumn(name) ? name : header[findColumn(header, name, samples)])),
  ];
  const expand = (entry: string): string[] => {
    if (!entry.endsWith("*")) return [column({ name: entry }, true)?.name as string];
    const among = isGraphColumn(entry)
      ? plainColumns(graph.mustExist().schema, types, roles.time !== undefined)
      : header;
    const found = among.filter((name) => name.startsWith(entry.slice(0, -1)));
    if (found.length === 0 && isGraphColumn(entry)) graphKind(entry);
    if (found.length === 0) throw badInput(`No column matches ${entry}.`, "Drop it from `features`.");
    return found.filter((name) => !ignored.includes(name) && !listed.some((spec) => spec.name === name));
  };
  const named = [...new Set(entries.flatMap((entry) => (typeof entry === "string" ? expand(entry) : [])))];
  const unusable = named.filter((name) => header.includes(name) && !candidates.get(name));
  if (unusable.length > 0)
    progress.notice(
      `Left out, as ids, dates or contact details: ${unusable.join(", ")}. To use one, give it a type under \`features\`.`,
    );
  const isPast = (name: string): boolean =>
    graph.schema.edges.some((edge) => name === `user.history.${edge.name}` && edge.to === types.item);
  const inferable = named.flatMap((name): Candidate | Candidate[] =>
    header.includes(name)
      ? (candidates.get(name) ?? [])
      : { name, kind: isPast(name) ? "items" : graphKind(name), distinct: 100 },
  );
  const itemFeature = [...named, ...listed.map(({ name }) => name)].find((name) => name === roles.item);
  const inferred = inferFeatures(inferable, model, itemFeature);
  const comesLate = ({ type }: FeatureSpec): boolean => type === "sequence" || type === "nearby";
  const specs = [...inferred, ...listed];
  const code = settings.extractors === undefined ? undefined : await readText(settings.extractors);
  const ordered = [...specs.filter((spec) => !comesLate(spec)), ...specs.filter(comesLate)];
  const plan = planFeatures(ordered, column, extractorsOf({ isKeyed, code }));
  if (!plan.features.some(({ use }) => use))
    throw badInput("There are no features.", "Give the table more columns, or list some under `features`.");

  const towers: InputsState["towers"] = {};
  const fromGraph = plan.columns.filter(({ name }) => !header.includes(name));
  for (const reference of new Set(fromGraph.flatMap(({ name }) => modelOf(name) ?? [])))
    towers[reference] = await towersOf(reference, types, graph, models);
  for (const [role, kind] of [
    ["user", "id"],
    ["item", "id"],
    ["time", "time"],
  ] as const)
    if (roles[role] !== undefined && fromGraph.length > 0) placeOf(plan.columns, { name: roles[role], kind });
  const isNumber = ({ name }: ColumnGuess): boolean =>
    plan.columns.some((each) => each.name === name && each.kind === "number");
  const missing = [
    ...new Set([...(settings.missing ?? []), ...guesses.filter(isNumber).flatMap((guess) => guess.missing)]),
  ];
  return {
    plan,
    header,
    roles,
    types,
    reading: { where, missing, decimal, timeFormat, verbatim, ...dialectOf(settings) },
    towers,
    code,
    isKeyed,
    existsAsOf: roles.time !== undefined,
  };
}
