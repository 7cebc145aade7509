/** What a campaign caused: its audience beside its control group, as both were when the audience was written out. */
import { z } from "zod";
import { sum } from "../../../core/arrays.js";
import { checkShape } from "../../../core/config-file.js";
import { option, worded } from "../../../core/controls.js";
import { badInput, GraphkinError } from "../../../core/errors.js";
import { FORMATS, withBounds } from "../../../core/estimate.js";
import { type Progress, silent } from "../../../core/progress.js";
import { DAY, formatTime, parseTime } from "../../../core/time.js";
import type { Graph } from "../../../graph-store/graph.js";
import { ExportMembers, type ExportSummary, listExports } from "../../../loaders/people/export-record.js";
import { People } from "../../../loaders/people/people.js";
import { countryCode } from "../../../loaders/people/phone.js";
import { DEFAULT_MODELS, parseReference, Registry } from "../../../training/registry/registry.js";
import { type ConversionOptions, type Conversions, readConversions } from "./conversions.js";
import { compareGroups, type GroupComparison, type Interval } from "./intervals.js";

export interface LiftJob extends ConversionOptions {
  /** Takes the last export up to this time, or up to the end of this day. */
  exported?: string | number | Date;
  /** Of phone numbers that have no country code. By default, the export's. */
  country?: string;
}

export interface LiftGroup {
  users: number;
  /** The users who converted after the export, how often, and for how much in all. */
  converted: number;
  conversions: number;
  revenue?: number;
}

/** Per user. `incremental` is the difference over the whole audience: what would not have come without the campaign. */
export interface LiftMeasure extends GroupComparison {
  incremental: Interval;
}

export interface LiftResult {
  name: string;
  version: number;
  /** When the audience was written out. */
  exported: string;
  audience: LiftGroup;
  control: LiftGroup;
  /** The share of users who converted. */
  conversion: LiftMeasure;
  revenue?: LiftMeasure;
  /** Every row of the table is counted once. `earlier` are those of either group from before the export. */
  rows: { counted: number; earlier: number } & Conversions["others"];
  columns: Conversions["columns"];
  verdict: string;
}

/** The latest exports that a message lists. */
const LISTED = 5;

const timesOf = (exports: readonly ExportSummary[]): string =>
  [...(exports.length > LISTED ? ["…"] : []), ...exports.slice(-LISTED).map(({ time }) => formatTime(time))].join(", ");

/** Those that have both groups, oldest first. There is at least one. */
async function exportsOf(models: string, reference: string): Promise<ExportSummary[]> {
  const { name, version } = parseReference(reference);
  const all = (await listExports(models, name))
    .filter((each) => (version ?? each.version) === each.version)
    // Most tables have whole seconds.
    .map((each) => ({ ...each, time: each.time - (each.time % 1000) }));
  const usable = all.filter(({ audience, control }) => audience > 0 && control > 0);
  if (usable.length > 0) return usable;
  if (all.length > 0)
    throw badInput(
      `No audience of ${reference} was written with a control group, so there is nobody to compare it with.`,
      `Set ${option("holdout")}, such as to 10%, when you build the next one.`,
    );
  await Registry.use(models, (registry) => registry.resolve(reference));
  throw new GraphkinError(
    "not-found",
    `No audience of ${reference} is on record.`,
    `Write one from that lookalike model, with ${option("holdout")}, and measure it after its campaign.`,
  );
}

function upTo(exports: readonly ExportSummary[], given: NonNullable<LiftJob["exported"]>): ExportSummary {
  const isDay = typeof given === "string" && /^\d{4}-\d\d-\d\d$/.test(given.trim());
  const end = parseTime(given) + (isDay ? DAY : 1);
  const found = exports.findLast(({ time }) => time < end);
  if (found) return found;
  throw badInput(
    `The first audience with a control group was written at ${formatTime(exports[0].time)}.`,
    `Give ${option("exported")} that time, or a later one.`,
  );
}

function measureOf(values: Float64Array, { audience }: ExportSummary): LiftMeasure {
  const compared = compareGroups(values, audience);
  const { value, low, high } = compared.difference;
  return { ...compared, incremental: { value: audience * value, low: audience * low, high: audience * high } };
}

function verdictOf({ audience, control, conversion }: Omit<LiftResult, "verdict">): string {
  if (audience.converted + control.converted === 0) return "Nobody in either group has converted since the export.";
  const { incremental } = conversion;
  if (incremental.low > 0)
    return `The audience converted more than its control group: by ${withBounds(incremental, FORMATS.whole)} users.`;
  if (incremental.high < 0) return "The audience converted less than its control group.";
  return "The difference in conversions is within chance. A larger audience or control group would narrow the interval.";
}

function resultOf(chosen: ExportSummary, { ofMembers, others, columns }: Conversions): LiftResult {
  const later = ofMembers.filter(({ time }) => time >= chosen.time);
  const counts = new Float64Array(chosen.audience + chosen.control);
  const net = new Float64Array(counts.length);
  for (const { member, revenue } of later) {
    if (revenue >= 0) counts[member]++;
    net[member] += revenue;
  }
  const converted = counts.map(Math.sign);
  // A refund of more than came in since the export is for an earlier order.
  const revenues = net.map((revenue) => Math.max(0, revenue));
  const hasRevenue = columns.revenue !== undefined;
  const groupOf = (start: number, end: number): LiftGroup => ({
    users: end - start,
    converted: sum(converted.subarray(start, end)),
    conversions: sum(counts.subarray(start, end)),
    revenue: hasRevenue ? Number(sum(revenues.subarray(start, end)).toPrecision(12)) : undefined,
  });
  const result = {
    name: chosen.name,
    version: chosen.version,
    exported: formatTime(chosen.time),
    audience: groupOf(0, chosen.audience),
    control: groupOf(chosen.audience, counts.length),
    conversion: measureOf(converted, chosen),
    // With no sale at all, nothing says how large one would be.
    revenue: sum(revenues) > 0 ? measureOf(revenues, chosen) : undefined,
    rows: { counted: later.length, earlier: ofMembers.length - later.length, ...others },
    columns,
  };
  return { ...result, verdict: verdictOf(result) };
}

/** `reference` is a saved lookalike model, or one version of it. */
export async function measureLift(
  graph: Graph,
  reference: string,
  job: LiftJob,
  { models = DEFAULT_MODELS, progress = silent }: { models?: string; progress?: Progress } = {},
): Promise<LiftResult> {
  const { country } = checkShape(z.object({ country: countryCode.optional() }), job, () => "The lift");
  const exports = await exportsOf(models, reference);
  const read = async (from: ExportSummary, notices?: Progress): Promise<Conversions> => {
    const people = People.of(graph, from.type, country ?? from.country);
    return readConversions(people, await ExportMembers.read(models, from), job, notices);
  };
  let chosen = job.exported === undefined ? exports[exports.length - 1] : upTo(exports, job.exported);
  let conversions = await read(chosen, progress);
  const { ofMembers, others } = conversions;
  if (ofMembers.length + others.outside === 0 && others.unknown > 0)
    throw badInput(
      `None of the ${others.unknown} people in ${job.conversions} is a ${chosen.type} in the graph or in the export.`,
      "List them by an id or a key that the graph has.",
    );
  if (job.exported === undefined && exports.length > 1) {
    // An audience that was cut again after the table ends has no results in it.
    const end = ofMembers.reduce((latest, { time }) => Math.max(latest, time), Number.NEGATIVE_INFINITY);
    const running = exports.findLast(({ time }) => time <= end) ?? chosen;
    if (running !== chosen) conversions = await read(running);
    chosen = running;
    const rest = exports.filter((each) => each !== chosen);
    const hint = worded(option("exported"), progress.surface ?? "library");
    progress.notice(`${reference} was also exported at ${timesOf(rest)}. To measure another, give ${hint} its time.`);
  }
  return resultOf(chosen, conversions);
}
