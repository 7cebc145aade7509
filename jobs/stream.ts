import { badInput } from "../core/errors.js";
import type { Graph } from "../graph-store/graph.js";
import type { TrainOptions, TrainResult } from "./train-options.js";

export function isStreamJob(_task: string, _settings: Record<string, unknown>): boolean {
  return false;
}

export async function streamJob(
  _graph: Graph,
  job: { name: string; path: string; settings: Record<string, unknown> },
  _options: TrainOptions,
): Promise<TrainResult> {
  throw badInput(`${job.path} is not a streaming job.`, "");
}
