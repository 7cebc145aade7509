import { badInput, GraphkinError } from "../../../core/errors.js";
import type { Graph } from "../../../graph-store/graph.js";
import { Registry } from "../../../training/registry/registry.js";
import type { TrainOptions, TrainResult } from "../../train-options.js";
import type { StreamJob } from "./train.js";

export function isStreamJob(task: string, { kafka, stream }: Record<string, unknown>): boolean {
  return task === "rank" && (kafka !== undefined || stream === true);
}

/** Learns until the stream ends, or `signal` stops it, and returns the version that is live then. It fails if the gate has the last word. */
export async function streamJob(graph: Graph, job: StreamJob, options: TrainOptions): Promise<TrainResult> {
  const { name, path } = job;
  const { tensorboard, ...settings } = job.settings as Record<string, unknown>;
  if (tensorboard !== undefined)
    throw badInput("`tensorboard` has no effect on a stream.", "Drop it: each version's report has the curve.");
  if (options.gate === false)
    throw badInput("A stream's versions always pass its gate.", "Leave the gate on, and set its limits under `gate:`.");
  const { trainOnStream } = await import("./train.js");
  const seeded = { seed: options.seed, ...settings };
  const { round, notes } = await trainOnStream(graph, { name, path, settings: seeded }, options);
  const verdict = [round?.verdict ?? "There are no samples to learn from yet.", ...notes].join("\n");
  return Registry.use(options.models, async (registry) => {
    const { live } = await registry.summary(name);
    if (live === undefined || (round?.outcome === "rejected" && !options.signal?.aborted))
      throw new GraphkinError(
        "failed",
        verdict,
        `${live === undefined ? "No version is live" : `Version ${live} stays live`}. The next run goes on from here.${round?.version ? ` To make its version live all the same, promote ${name}@${round.version}.` : ""}`,
      );
    const { metrics } = await registry.manifest(`${name}@${live}`);
    return { name, version: live, report: registry.reportOf(name, live), task: "rank", verdict, metrics };
  });
}
