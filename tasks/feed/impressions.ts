/** Reads a table of impressions: what was shown to whom, where in the list, and whether it was taken. */
import { groupBy } from "../../core/arrays.js";
import { badInput } from "../../core/errors.js";
import type { Progress } from "../../core/progress.js";
import { keyOf, uniformAt } from "../../core/random.js";
import type { Relation } from "../../core/schema.js";
import type { RawValue } from "../../features/extractors/extractor.js";
import type { Column } from "../../features/feature-set.js";
import { guessColumn } from "../../loaders/graph/guess-columns.js";
import { findColumn, hasColumn } from "../../loaders/tables/column-names.js";
import { Workspace } from "../../loaders/tables/workspace.js";
import { rolesOf } from "../rank/roles.js";
import { previewTable, SampleTable, type TablePreview } from "../rank/sample-table.js";
import { contextColumn, isContextName, type Logged, type LoggedList, MAX_ROWS } from "./logged-lists.js";
import type { ImpressionsFile } from "./options.js";

const USUAL_NAMES = {
  label: ["label", "click", "clicked", "is_click"],
  position: ["position", "pos", "rank", "slot"],
  request: ["request", "request_id", "qid"],
};
const ROLES = { user: "id", item: "id", time: "time", position: "number", request: "category" } as const;
type Roles = Partial<Record<keyof typeof ROLES, string>> & { label: string };

interface Impression {
  user: string;
  item: string;
  time?: number;
  position?: number;
  /** What the rows of one request share. */
  key: string;
  isTaken: boolean;
  context: RawValue[];
}

/** So many requests must show that a column differs within them. */
const LEAST_EVIDENCE = 10;

function rolesIn(table: TablePreview, given: ImpressionsFile, { from, to }: Relation): Roles {
  const { file } = given;
  const { header } = table;
  const named = (name: string | undefined, usual: string[]): string | undefined => {
    const found = name ?? usual.find((each) => hasColumn(header, each));
    return found && header[findColumn(header, found, file)];
  };
  const spellings = (name: string): string[] => [name, `${name}_id`, `${name} id`, `${name}id`];
  const usual = rolesOf(table, { samples: file, user: given.user, item: given.item, time: given.time });
  const roles = {
    user: usual.user ?? named(undefined, ["user", from].flatMap(spellings)),
    item: usual.item ?? named(undefined, ["item", to].flatMap(spellings)),
    time: usual.time,
    label: named(given.label, USUAL_NAMES.label),
    position: named(given.position, USUAL_NAMES.position),
    request: named(given.request, USUAL_NAMES.request),
  };
  const lacking = (["user", "item", "label"] as const).find((role) => roles[role] === undefined);
  if (lacking)
    throw badInput(
      `${file} has no column ${lacking}. It has: ${header.join(", ")}.`,
      `Rename one, or in job.yaml write \`impressions: { file: …, ${lacking}: NAME }\`.`,
    );
  return roles as Roles;
}

function contextIn(table: TablePreview, { file, context }: ImpressionsFile, roles: Roles): Column[] {
  const { header, cells } = table;
  const others = header.filter((name) => !Object.values(roles).includes(name) && isContextName(name));
  const names = context?.map((name) => others[findColumn(others, name, `The context of ${file}`)]) ?? others;
  return names.flatMap(
    (name) =>
      contextColumn(name, cells[header.indexOf(name)], table.count) ?? (context ? { name, kind: "category" } : []),
  );
}

/** Of a long log, the latest rows; or with no times, some users'. */
async function readRows(table: SampleTable, count: number, roles: Roles): Promise<Impression[]> {
  const present = Object.keys(ROLES).filter((role) => roles[role as keyof Roles] !== undefined);
  const [user, item, time, position, request] = Object.keys(ROLES).map((role) => present.indexOf(role));
  const share = MAX_ROWS / count;
  const times: number[] = [];
  if (share < 1 && time >= 0)
    for await (const { rows } of table.read({ every: Math.ceil(count / 10_000) }))
      times.push(...rows.map((row) => Number(row[time])));
  const from = Float64Array.from(times).sort()[Math.floor((1 - share) * times.length)];
  const isWanted = (row: RawValue[]): boolean =>
    share >= 1 ||
    (Number(row[time]) === from || time < 0
      ? uniformAt(keyOf(String(row[user])), 0) < share
      : Number(row[time]) > from);
  const impressions: Impression[] = [];
  for await (const { rows, labels } of table.read()) {
    for (const [at, row] of rows.entries()) {
      if (!isWanted(row)) continue;
      impressions.push({
        user: String(row[user] ?? ""),
        item: String(row[item] ?? ""),
        time: (row[time] ?? undefined) as number | undefined,
        position: (row[position] ?? undefined) as number | undefined,
        key: JSON.stringify([row[user], row[request] ?? row[time]]),
        isTaken: labels[0][at] > 0,
        context: row.slice(present.length),
      });
    }
  }
  return impressions;
}

/** The places of the columns that differ within a request. They are of the item or of what followed, so no context has them. */
function perItem(rows: readonly Impression[], columns: number): number[] {
  const requests = [...groupBy(rows, ({ key }) => key).values()].filter((some) => {
    const positions = some.flatMap(({ position }) => position ?? []);
    return new Set(positions).size === positions.length && some.some(({ isTaken }) => isTaken !== some[0].isTaken);
  });
  return Array.from({ length: columns }, (_, at) => at).filter((at) => {
    const mixed = requests.filter((some) => some.some(({ context }) => `${context[at]}` !== `${some[0].context[at]}`));
    return mixed.length > Math.max(LEAST_EVIDENCE, requests.length / 2);
  });
}

export function readImpressions(target: Relation, given: ImpressionsFile, progress: Progress): Promise<Logged> {
  const { file, user, item, time, label, position, request, context, time_format: timeFormat, ...rest } = given;
  return Workspace.use(async (workspace) => {
    workspace.notice = (message) => progress.notice(message);
    const preview = await previewTable(workspace, file, [], rest);
    const roles = rolesIn(preview, given, target);
    const all = contextIn(preview, given, roles);
    const numbers = all.filter(({ kind }) => kind === "number");
    const blanks = numbers.flatMap(
      ({ name }) => guessColumn(name, preview.cells[preview.header.indexOf(name)]).missing,
    );
    const ofRoles = Object.entries(ROLES).flatMap(([role, kind]) => {
      const name = roles[role as keyof Roles];
      return name === undefined ? [] : { name, kind };
    });
    const table = await SampleTable.open(
      workspace,
      file,
      { ...rest, timeFormat, missing: [...(rest.missing ?? []), ...blanks] },
      { columns: [...ofRoles, ...all], labels: [{ name: roles.label, objective: "binary" }] },
    );
    const rows = await readRows(table, preview.count, roles);
    const dropped = context || (roles.request ?? roles.time) === undefined ? [] : perItem(rows, all.length);
    if (dropped.length > 0)
      progress.notice(
        `Left out of the context, since they differ within a request: ${dropped.map((at) => all[at].name).join(", ")}.`,
      );
    const kept = [...all.keys()].filter((at) => !dropped.includes(at));
    const contextOf = (row: Impression): LoggedList["context"] =>
      Object.fromEntries(kept.map((at) => [all[at].name, row.context[at]]));
    const first = rows.some(({ position }) => position === 0) ? 0 : 1;
    const lists = [...groupBy(rows, (row) => row.key + JSON.stringify(contextOf(row))).values()].map((some) => ({
      user: some[0].user,
      time: some[0].time,
      context: contextOf(some[0]),
      items: some.map((row) => ({ id: row.item, position: (row.position ?? 0) - first, isTaken: row.isTaken })),
    }));
    return { lists, context: kept.map((at) => all[at]) };
  });
}
