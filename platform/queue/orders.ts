/** The work that a child process does, and what it says meanwhile. Each order loads only the modules that it needs. */
import type { ErrorCode } from "../../core/errors.js";
import type { LearningPoint } from "../../core/progress.js";
import type { Site } from "./site.js";

export const ORDERS = {
  load: async () => (await import("./work/load.js")).load,
  train: async () => (await import("./work/train.js")).train,
  audience: async () => (await import("./work/train.js")).rankAudience,
  preview: async () => (await import("./work/tables.js")).preview,
  guess: async () => (await import("./work/tables.js")).guess,
  match: async () => (await import("./work/match.js")).match,
  suppress: async () => (await import("./work/suppress.js")).suppressUpload,
  erase: async () => (await import("../upkeep/erase-everywhere.js")).eraseEverywhere,
  cut: async () => (await import("./work/cut.js")).cut,
};

export type OrderName = keyof typeof ORDERS;
type Work<Name extends OrderName> = Awaited<ReturnType<(typeof ORDERS)[Name]>>;
export type Answers = { [Name in OrderName]: Awaited<ReturnType<Work<Name>>> };

export interface Order<Name extends OrderName = OrderName> {
  name: Name;
  input: Parameters<Work<Name>>[0];
  site: Site;
}

export type Report =
  | { stage: string; done: number; total: number }
  | { notice: string }
  | { curve: string; point: LearningPoint }
  | { cpu_seconds: number; memory_bytes: number; peak_memory_bytes: number };

/** The last message is an answer or a problem. */
export type Message = Report | { answer: unknown } | { code: ErrorCode; problem: string; remedy: string };
