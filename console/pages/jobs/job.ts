/** How a job is spoken of. */
import type { JobRecord } from "../../../platform/queue/records.js";
import type { ReplyOf } from "../../api.js";
import { bytes, decimal, duration } from "../../format.js";
import { type Load, useCall } from "../../parts/load.js";

export type Job = JobRecord;
export type TracedJob = ReplyOf<"jobs/get">;

export const isActive = ({ ended }: Job): boolean => ended === undefined;

const elapsed = ({ started, ended = Date.now() }: Job): number | undefined =>
  started === undefined ? undefined : Math.max(0, ended - started);

/** What a job has used: the title of each figure, and its text. */
export const USAGE: [title: string, textOf: (job: Job) => string][] = [
  ["Time", (job) => duration(elapsed(job))],
  ["CPU time", ({ usage }) => duration(usage && 1000 * usage.cpu_seconds)],
  ["Peak memory", ({ usage }) => bytes(usage?.peak_memory_bytes)],
];

export function titleOf({ id, spec, files }: Job): string {
  if (spec.kind === "load") return `Load ${Object.values(files).join(", ")}`;
  if (spec.kind === "audience") return spec.title ?? `Audience ${id} from ${files[String(spec.settings.seeds)]}`;
  return `Train ${spec.name} (${spec.task})`;
}

/** What it was asked to do, with uploads by their names. */
export function settingsOf({ spec, files }: Job): [name: string, value: string][] {
  const names = new Map(Object.entries(files));
  const text = (value: unknown): string => {
    if (Array.isArray(value)) return value.map(text).join(", ");
    if (typeof value !== "object" || value === null) return names.get(String(value)) ?? String(value);
    return Object.entries(value)
      .map(([key, each]) => (each?.constructor === Object ? `${key}: (${text(each)})` : `${key}: ${text(each)}`))
      .join("; ");
  };
  const given = spec.kind === "load" ? { ...spec.nodes, ...spec.edges } : spec.settings;
  return Object.entries(given).map(([name, value]) => [name, text(value) || "known from edges"]);
}

/** `heldBack.labels.click.logLoss` reads "click · log loss". */
function figureName(path: string): string {
  const words = path
    .replace(/^heldBack\.(?=rows$|seeds$)/, "held-back ")
    .split(".")
    .filter((part) => !["heldBack", "labels", "measures"].includes(part));
  return words
    .join(" · ")
    .replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
    .replace(/\b(auc|ndcg|mrr|rmse|mae|f1|r2)\b/g, (initials) => initials.toUpperCase());
}

export const figuresOf = ({ result }: Job): [name: string, value: string][] =>
  Object.entries(result && result.kind !== "load" ? result.figures : {}).map(([path, value]) => [
    figureName(path),
    decimal(value),
  ]);

const MEASURES: Record<string, string> = { lookalike: "AUC", link: "AUC", recall: "NDCG", feed: "NDCG", rank: "loss" };
const LABEL_MEASURES = { accuracy: "accuracy", f1: "micro-F1", rmse: "RMSE in standard deviations" };

/** What the held-back points of its learning curves are. For labels, that depends on what they turn out to be. */
export function measureOf({ spec, result }: Job, curve?: string): string {
  const task = spec.kind === "train" ? spec.task : "lookalike";
  if (task === "feed" && curve !== undefined) return MEASURES[curve === "gnn" || curve === "dnn" ? "recall" : "rank"];
  const figures = result?.kind === "train" ? result.figures : {};
  return MEASURES[task] ?? Object.entries(LABEL_MEASURES).find(([key]) => `heldBack.${key}` in figures)?.[1] ?? "score";
}

/** Follows a job until it ends. */
export const useJob = (job: number): Load<TracedJob> =>
  useCall("jobs/get", { job }, (found) => (isActive(found) ? 500 : undefined));
