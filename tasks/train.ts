import { join } from "node:path";
import { z } from "zod";
import { closing } from "../core/closing.js";
import { readConfig, strictKeys } from "../core/config-file.js";
import { option } from "../core/controls.js";
import { badInput } from "../core/errors.js";
import type { Graph } from "../graph-store/graph.js";
import { checkModelName, Registry } from "../training/registry/registry.js";
import { keepRefusal, RefusedVersion } from "../training/registry/review.js";
import { fromYaml, inYaml } from "./job-file.js";
import { isStreamJob, streamJob } from "./rank/stream/job.js";
import { resumable } from "./resuming.js";
import { saveModel, taskNamed, taskNames } from "./tasks.js";
import type { TrainOptions, TrainResult } from "./train-options.js";

export type { TrainResult };

export async function readJob(
  path: string,
): Promise<{ task: string; name: string; settings: Record<string, unknown> }> {
  const head = { task: z.enum(taskNames()), name: z.string(), tensorboard: z.string().optional() };
  const { task, name } = await readConfig(path, z.looseObject(head));
  checkModelName(name);
  const shape = strictKeys({ ...head, ...inYaml(taskNamed(task).settings) });
  const { task: _task, name: _name, ...settings } = await readConfig(path, shape);
  return { task, name, settings: fromYaml(settings, path) };
}

/** Runs a job.yaml, and saves the model as the next version of its name. That goes live if it passes the gate. */
export async function runJob(graph: Graph, path: string, options: TrainOptions = {}): Promise<TrainResult> {
  const { task: taskName, name, settings: given } = await readJob(path);
  if (isStreamJob(taskName, given)) {
    if ((options.team?.size ?? 1) > 1)
      throw badInput(
        "Workers that learn from a stream share a parameter store.",
        `Give ${option("params")} a redis:// URL.`,
      );
    return streamJob(graph, { name, path, settings: given }, options);
  }
  const { tensorboard, ...settings } = given;
  const { models, seed, device, threads, cacheBytes, progress, gate } = options;
  const task = taskNamed(taskName);
  const job = { seed, ...settings };
  const identity = { name, settings: [{ ...job, task: taskName, seed: job.seed ?? 0 }], readsGraph: !task.standsAlone };
  return resumable(graph, identity, options, async (run) => {
    if (!task.standsAlone) graph.mustExist();
    // A registry that cannot be reached, or a name that is taken, is said before the training, not after it.
    if (run.team.isLeader) await Registry.use(models, (registry) => registry.checkTask(name, taskName));
    const fitting = task.fit(graph, job, { device, threads, cacheBytes, progress, run }, models, name);
    return closing(fitting, (model) =>
      run.team.fromLeader("saving", async () => {
        const outcome = await saveModel(model, name, { models, cacheBytes, progress, gate }).catch(keepRefusal);
        const version = outcome instanceof RefusedVersion ? outcome.saved : outcome;
        if (typeof tensorboard === "string")
          await (await import("../training/tensorboard.js")).writeTensorBoard(
            join(tensorboard, `${name}-v${version.version}`),
            model.evaluation.learning ?? [],
          );
        if (outcome instanceof RefusedVersion) throw outcome;
        return { ...version, task: taskName, verdict: task.verdict(model), metrics: model.evaluation };
      }),
    );
  });
}
