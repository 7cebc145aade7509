/** From a job and a glance at its table to the features, and the columns that they read. */
import { badInput } from "../core/errors.js";
import { identifierOf } from "../core/expression.js";
import type { Progress } from "../core/progress.js";
import { nodeType } from "../core/schema.js";
import type { InputName } from "../features/extractors/extractor.js";
import { type Column, type FeatureSpec, placeOf, planFeatures } from "../features/feature-set.js";
import type { RecallState } from "../gnn/recall/model.js";
import type { Graph } from "../graph-store/graph.js";
import { type ColumnGuess, guessColumn } from "../loaders/graph/guess-columns.js";
import { findColumn, folded, hasColumn } from "../loaders/tables/column-names.js";
import { isLibsvm } from "../loaders/tables/libsvm.js";
import { TOKEN_SEPARATORS } from "../loaders/tables/text-fields.js";
import { Registry } from "../training/registry/registry.js";
import { readModule } from "../training/user-code.js";
import { isGraphColumn, modelOf, plainColumns, recipeOf, type SideTypes } from "./graph-columns.js";
import { type Candidate, inferFeatures } from "./infer.js";
import { type InputsState, type KeptTowers, ownExtractors } from "./inputs.js";
import type { RankSettings, Roles } from "./options.js";

export interface Glance {
  header: string[];
  cells: (string | null)[][];
  count: number;
}

const MAX_FEW = 100;
const USUAL_NAMES = {
  user: ["user", "user_id", "userid"],
  item: ["item", "item_id", "itemid"],
  group: ["qid"],
  time: ["time", "timestamp", "ts", "datetime", "date", "event_time"],
};

export function rolesOf({ header, cells }: Glance, settings: RankSettings): Roles {
  const spelled = (name?: string): string | undefined =>
    name && header[findColumn(header, name, settings.samples ?? "")];
  const usual = (role: keyof typeof USUAL_NAMES): string | undefined =>
    spelled(settings[role] ?? USUAL_NAMES[role].find((name) => hasColumn(header, name)));
  // A column `time` may as well hold a duration. Moments are counts since 1970, digits of a date, or a spreadsheet's day numbers.
  const isMoment = (name: string): boolean => {
    const { values, kind } = guessColumn(name, cells[header.indexOf(name)]);
    return kind === "number"
      ? values.every((value) => Number(value) >= 19_000_101) ||
          values.every((value) => /^[2-7]\d{4}([.,]|$)/.test(value))
      : kind === undefined && values.length > 0;
  };
  const dated = header.filter((name, at) => guessColumn(name, cells[at]).isTime && isMoment(name));
  const time = usual("time");
  return {
    user: usual("user"),
    item: usual("item"),
    group: usual("group"),
    weight: spelled(settings.weight),
    time: time && (settings.time || isMoment(time)) ? time : dated.length === 1 ? dated[0] : undefined,
  };
}

/** Each side's node type: the one that is named, or named like its column, or else the only one that has most of its ids. */
async function typesOf(
  graph: Graph,
  { header, cells }: Glance,
  roles: Roles,
  settings: RankSettings,
): Promise<SideTypes> {
  const names = graph.schema.nodes.map(({ name }) => name);
  const types: SideTypes = {};
  for (const side of ["user", "item"] as const) {
    const [column, given] = [roles[side], settings[`${side}Type`]];
    if (column === undefined) continue;
    const ids = cells[header.indexOf(column)].filter((id) => id !== null);
    const holding: string[] = [];
    for (const name of names.filter((each) => each !== types.user))
      if (2 * (await graph.lookUp(name, ids)).filter((index) => index >= 0).length > ids.length) holding.push(name);
    const named = [folded(column).replace(/[_ ]?id$/, ""), side].find((name) => names.includes(name));
    const type =
      given === undefined
        ? (named ?? (holding.length === 1 ? holding[0] : undefined))
        : nodeType(graph.schema, given).name;
    if (type) types[side] = type;
  }
  return types;
}

function candidateOf(
  { name, kind, values, isTime }: ColumnGuess,
  { count }: Glance,
  items: Set<string | null>,
  isId: boolean,
): Candidate | undefined {
  const lists = values.map((value) => value.replace(/[[\]"]/g, "").split(new RegExp(TOKEN_SEPARATORS)));
  const tokens = lists.flat();
  const isItems =
    !isId &&
    tokens.length > 1.5 * lists.length &&
    tokens.filter((token) => items.has(token)).length > tokens.length / 2;
  const counts = new Map<string, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  // Each value that was met once stands for others that were not met.
  const singles = [...counts.values()].filter((each) => each === 1).length;
  const distinct = Math.round(counts.size + singles * (Math.sqrt(count / Math.max(1, values.length)) - 1));
  const isRowNumber = counts.size === values.length && values.length > 50 && /^(id|index|row|unnamed: 0)$/i.test(name);
  // A few stray cells must be refused with their rows, rather than turn numbers into categories.
  const numbers = [...counts.keys()].filter((value) => /^[+-]?[\d.,]+(e[+-]?\d+)?$/i.test(value));
  const isSpoilt =
    numbers.length > 20 &&
    numbers.length < counts.size &&
    numbers.length >= 0.9 * counts.size &&
    !/(zip|code|id)$/i.test(name);
  // Whatever its name, a column of a few values, such as is_mobile, identifies nobody.
  const plain = kind ?? (counts.size <= Math.min(MAX_FEW, values.length / 10) && !isTime ? "category" : undefined);
  const own = isId ? "id" : isItems ? "items" : isSpoilt && kind !== "vector" && kind !== "tokens" ? "number" : plain;
  return own && !isRowNumber ? { name, kind: own, distinct } : undefined;
}

async function towersOf(reference: string, types: SideTypes, graph: Graph, models?: string): Promise<KeptTowers> {
  const { task, state, job, metrics, name } = await Registry.use(models, (registry) => registry.load(reference));
  const { gnn, dnn, popularity } =
    task === "recall" ? (state as RecallState).channels : ({} as Partial<RecallState["channels"]>);
  const target = graph.schema.edges.find((edge) => edge.name === (gnn ?? dnn)?.towers.plan.target);
  if (!target || (types.user ?? target.from) !== target.from || (types.item ?? target.to) !== target.to)
    throw badInput(
      `${name} has no embeddings of these users and items.`,
      "Name a recall model that has the channel gnn or dnn.",
    );
  return {
    job,
    metrics,
    state: { ...(state as RecallState), channels: gnn ? { gnn, popularity } : { dnn, popularity } },
  };
}

function entriesOf({ features = ["*"] }: RankSettings): (string | FeatureSpec)[] {
  if (Array.isArray(features)) return features;
  return Object.entries(features).map(([name, spec]) =>
    spec === null ? name : typeof spec === "string" ? { name, type: spec } : { ...spec, name },
  );
}

/** The features of a job, not yet fitted. `labels` are columns of the table. */
export async function planInputs(
  graph: Graph,
  table: Glance,
  settings: RankSettings,
  labels: string[],
  model: string,
  { models, progress }: { models?: string; progress: Progress },
): Promise<InputsState> {
  const { header, cells } = table;
  const { samples = "", where, decimal, timeFormat, verbatim } = settings;
  const roles = rolesOf(table, settings);
  const types = graph.exists ? await typesOf(graph, table, roles, settings) : {};
  const guesses = header.map((name, at) => guessColumn(name, cells[at]));
  const items = new Set(cells[header.indexOf(roles.item ?? "")]);
  const candidates = new Map(
    guesses.map((guess): [string, Candidate | undefined] => {
      const { name } = guess;
      if (name === roles.time) return [name, { name, kind: "time", distinct: 0 }];
      if (name === "features" && isLibsvm(samples)) return [name, { name, kind: "sparse", distinct: 0 }];
      return [name, candidateOf(guess, table, items, name === roles.user || name === roles.item)];
    }),
  );
  const graphKind = (name: string): Column["kind"] => recipeOf(graph.mustExist().schema, types, name).kind;
  const inTable = (name: string): string | undefined =>
    hasColumn(header, name)
      ? header[findColumn(header, name, samples)]
      : header.find((each) => folded(identifierOf(each)) === folded(name));
  const column = ({ name, kind }: InputName, must: boolean): Column | undefined => {
    const own = inTable(name);
    if (own !== undefined && labels.includes(own))
      throw badInput(`${own} is a label.`, "Leave it out of the features.");
    const guessed = candidates.get(own ?? "")?.kind ?? "category";
    if (own !== undefined)
      return { name: own, kind: kind ?? (guessed === "sparse" || guessed === "items" ? "tokens" : guessed) };
    // In an expression, user.age is spelled user_age.
    const dotted = plainColumns(graph.schema, types).find((each) => identifierOf(each) === name) ?? name;
    if (!must) return undefined;
    return isGraphColumn(dotted)
      ? { name: dotted, kind: graphKind(dotted) }
      : { name: header[findColumn(header, name, samples)], kind: "category" };
  };

  const entries = entriesOf(settings);
  const listed = entries.filter((entry) => typeof entry !== "string");
  const ignored = [
    ...labels,
    roles.weight,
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
  const inferred = inferFeatures(
    inferable,
    model,
    [...named, ...listed.map(({ name }) => name)].find((name) => name === roles.item),
  );
  const comesLate = ({ type }: FeatureSpec): boolean => type === "sequence" || type === "nearby";
  const specs = [...inferred, ...listed];
  const code = settings.extractors === undefined ? undefined : await readModule(settings.extractors);
  const plan = planFeatures(
    [...specs.filter((spec) => !comesLate(spec)), ...specs.filter(comesLate)],
    column,
    ownExtractors(code),
  );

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
  return { plan, header, roles, types, reading: { where, missing, decimal, timeFormat, verbatim }, towers, code };
}
