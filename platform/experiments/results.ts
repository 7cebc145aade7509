/** From an experiment's totals to its figures and its verdict. */
import { sum } from "../../core/arrays.js";
import type { Comparison, Estimate } from "../../core/estimate.js";
import { DAY } from "../../core/time.js";
import type { Experiment } from "./definition.js";
import { compare, estimate, MIN_USERS, type Moments } from "./intervals.js";
import { SKEW_ALPHA, skewPValue } from "./skew.js";
import { addRow, FIRST_METRIC, METRIC_WIDTH, type Totals } from "./user-record.js";
import { formatLift, formatShare, type Group, metricTitle } from "./wording.js";

const ALPHA = 0.05;
/** Past this share of a variant's requests, its figures are partly those of a fault. */
const MAX_FAULTS = 0.01;
const MAX_UNMATCHED = 20;
const SKEWED =
  "The split is skewed, so these figures cannot be trusted. Look for a variant whose users are lost before they are counted.";
const GROUP_ROWS: Record<Group, number[]> = { all: [0, 1], new: [0], returning: [1] };

/** `users` are those that the metric counts. The control has no comparison, and a variant with nothing to divide by no estimate. */
export type VariantResult = { variant: string; users: number; estimate?: Estimate } & Partial<Comparison>;

export interface MetricResult {
  metric: string;
  variants: VariantResult[];
}

export interface VariantCounts {
  variant: string;
  /** Its share of the weights. */
  expected: number;
  users: number;
  /** With those that failed. */
  requests: number;
  impressions: number;
  failed: number;
  /** Replies in which a stage fell back, such as a list that its ranker did not order. */
  degraded: number;
  /** Events that did not count, since their item was not in the reply. */
  unlisted: number;
}

export interface ExperimentResults extends Experiment {
  verdict: string;
  /** The variant that has won on the first metric, over all users. */
  winner?: string;
  /** Whether faults or a skewed split rule out a winner. */
  withheld: boolean;
  split: {
    skewed: boolean;
    p_value: number;
    variants: VariantCounts[];
  };
  /** The events that arrive and that no metric counts, by how many users sent them. The empty name stands for the rest. */
  unmatched: { event: string; users: number }[];
  groups: Record<Group, MetricResult[]>;
}

/** For one variant and some groups: their row, and their retention's row over the first days up to `lastDay`. */
function rowsOf(totals: Totals, variant: number, groups: readonly number[], lastDay: number): number[][] {
  const merged: Totals = new Map();
  for (const [name, row] of totals) {
    const [rowVariant, group, day] = name.split(":").map(Number);
    if (rowVariant === variant && groups.includes(group) && (day === undefined || day <= lastDay))
      addRow(merged, day === undefined ? "users" : "retention", row);
  }
  return [merged.get("users") ?? [], merged.get("retention") ?? []];
}

function momentsOf([row, [cohort = 0, back = 0]]: number[][], metric: string, place: number): Moments {
  if (metric === "retention") return { n: cohort, x: back, y: cohort, xx: back, xy: back, yy: cohort };
  const [n = 0, , y = 0, yy = 0] = row;
  const [x = 0, xx = 0, xy = 0] = row.slice(FIRST_METRIC + METRIC_WIDTH * place);
  return metric.startsWith("rate:") ? { n, x, y, xx, xy, yy } : { n, x, y: n, xx, xy: x, yy: n };
}

function metricsOf({ metrics, variants }: Experiment, rows: number[][][]): MetricResult[] {
  // Each comparison with the control gets an equal part of the risk (Bonferroni).
  const alpha = ALPHA / (variants.length - 1);
  return metrics.map((metric, place) => {
    const moments = rows.map((variantRow) => momentsOf(variantRow, metric, place));
    return {
      metric,
      variants: moments.map((ofVariant, at) => ({
        variant: variants[at].name,
        users: ofVariant.n,
        estimate: estimate(ofVariant, ALPHA),
        ...(at > 0 && compare(moments[0], ofVariant, alpha)),
      })),
    };
  });
}

function faultsOf(counts: VariantCounts[]): string | undefined {
  const faulty = counts.flatMap(({ variant, requests, failed, degraded }) => {
    const what = [failed > 0 && "failed", degraded > 0 && "were degraded"].filter(Boolean).join(" or ");
    const share = (failed + degraded) / requests;
    return share > MAX_FAULTS ? [`${formatShare(share)} of the requests of ${variant} ${what}`] : [];
  });
  if (faulty.length === 0) return undefined;
  return `No verdict: ${faulty.join(", and ")}. Over ${100 * MAX_FAULTS}%, the figures measure the fault as well as the variant.`;
}

function unmatchedOf(totals: Totals): ExperimentResults["unmatched"] {
  const events = [...totals].flatMap(([name, [users]]) =>
    name.startsWith("event:") ? [{ event: name.slice(6), users }] : [],
  );
  return events.sort((a, b) => b.users - a.users || a.event.localeCompare(b.event)).slice(0, MAX_UNMATCHED);
}

function conclude(
  { metric, variants }: MetricResult,
  unmatched: ExperimentResults["unmatched"],
  isStopped: boolean,
): Pick<ExperimentResults, "verdict" | "winner"> {
  const [[control, ...others], title] = [variants, metricTitle(metric).replace(/^./, (first) => first.toLowerCase())];
  const better = others
    .filter(({ difference }) => (difference?.low ?? 0) > 0)
    .sort((a, b) => (b.difference?.value ?? 0) - (a.difference?.value ?? 0));
  if (better.length > 0) {
    const [{ variant, lift }, ...rest] = better;
    const by = lift ? `: ${formatLift(lift)}` : "";
    const also = rest.length > 0 ? ` So does ${rest.map((each) => each.variant).join(", and ")}, by less so far.` : "";
    return { winner: variant, verdict: `${variant} beats ${control.variant} on ${title}${by}.${also}` };
  }
  if (others.every(({ difference }) => (difference?.high ?? 0) < 0))
    return {
      winner: control.variant,
      verdict: `${control.variant} beats ${others.map(({ variant }) => variant).join(" and ")} on ${title}.`,
    };
  const [, wanted] = metric.split(":");
  const isUncounted = wanted !== undefined && variants.every(({ estimate }) => !estimate?.value);
  const alike = isUncounted && unmatched.find(({ event }) => event.toLowerCase() === wanted.toLowerCase());
  if (alike)
    return {
      verdict: `No winner: no ${wanted} has been counted, while ${alike.event} arrives. An event must be spelled as in its metric.`,
    };
  if (variants.some(({ users }) => users < MIN_USERS))
    return {
      verdict: `${isStopped ? "It was stopped too early" : "It is too early"} to tell: each variant needs ${MIN_USERS} users${metric === "retention" ? " whose next day is over" : ""}.`,
    };
  if (isUncounted) return { verdict: `No winner: no ${wanted} has been counted. Check that feedback is being sent.` };
  return { verdict: `No winner${isStopped ? "" : " yet"}: the differences in ${title} could be chance.` };
}

export function resultsOf(experiment: Experiment, totals: Totals, now: number): ExperimentResults {
  const { variants, stopped } = experiment;
  const lastDay = Math.floor((stopped ? Date.parse(stopped) : now) / DAY) - 2;
  const rowsIn = (group: Group): number[][][] =>
    variants.map((_, variant) => rowsOf(totals, variant, GROUP_ROWS[group], lastDay));
  const weights = variants.map(({ weight }) => weight);
  const all = rowsIn("all");
  const counts = all.map(([[users = 0, requests = 0, impressions = 0]], at): VariantCounts => {
    const [failed = 0, degraded = 0, unlisted = 0] = totals.get(`faults:${at}`) ?? [];
    const expected = weights[at] / sum(weights);
    return { variant: variants[at].name, expected, users, requests, impressions, failed, degraded, unlisted };
  });
  const pValue = skewPValue(
    counts.map(({ users }) => users),
    weights,
  );
  const split = { skewed: pValue < SKEW_ALPHA, p_value: pValue, variants: counts };
  const groups = {
    all: metricsOf(experiment, all),
    new: metricsOf(experiment, rowsIn("new")),
    returning: metricsOf(experiment, rowsIn("returning")),
  };
  const unmatched = unmatchedOf(totals);
  const doubt = faultsOf(counts) ?? (split.skewed ? SKEWED : undefined);
  const conclusion = doubt ? { verdict: doubt } : conclude(groups.all[0], unmatched, stopped !== undefined);
  return { ...experiment, ...conclusion, withheld: doubt !== undefined, split, unmatched, groups };
}
