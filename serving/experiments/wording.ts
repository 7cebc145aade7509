/** How results are put into words, for the verdict, the terminal and the console alike. */
import type { Estimate } from "./intervals.js";

export const GROUPS = { all: "All users", new: "New users", returning: "Returning users" };
export type Group = keyof typeof GROUPS;

export const MAX_VARIANTS = 8;

export function metricTitle(metric: string): string {
  if (metric === "retention") return "Next-day retention";
  const [kind, event] = metric.split(":");
  return `${event[0].toUpperCase()}${event.slice(1)} ${kind === "rate" ? "rate" : "per user"}`;
}

const formats = {
  share: new Intl.NumberFormat("en", { style: "percent", minimumSignificantDigits: 3, maximumSignificantDigits: 3 }),
  amount: new Intl.NumberFormat("en", { maximumSignificantDigits: 4 }),
  lift: new Intl.NumberFormat("en", { style: "percent", minimumFractionDigits: 1, signDisplay: "exceptZero" }),
};

export const formatShare = (share: number): string => formats.share.format(share);

function withBounds({ value, low, high }: Estimate, format: Intl.NumberFormat): string {
  if (low === undefined) return format.format(value);
  const bounds =
    high === undefined ? `at least ${format.format(low)}` : `${format.format(low)} to ${format.format(high)}`;
  return `${format.format(value)} (${bounds})`;
}

export const formatEstimate = (metric: string, estimate: Estimate): string =>
  withBounds(estimate, metric.startsWith("mean:") ? formats.amount : formats.share);

export const formatLift = (lift: Estimate): string => withBounds(lift, formats.lift);
