import { join } from "node:path";
import { z } from "zod";
import { readConfig, strictKeys } from "../core/config-file.js";
import type { Graph } from "../graph-store/graph.js";
import { checkModelName, Registry, type Version } from "../training/registry/registry.js";
import { fromYaml, inYaml } from "./job-file.js";
import { type JobOptions, type Model, saveModel, TASKS, taskNamed } from "./tasks.js";

export interface TrainResult extends Version {
  task: string;
  verdict: string;
  metrics: object;
}

export async function readJob(
  path: string,
): Promise<{ task: string; name: string; settings: Record<string, unknown> }> {
  const head = { task: z.enum([...TASKS.keys()]), name: z.string(), tensorboard: z.string().optional() };
  const { task, name } = await readConfig(path, z.looseObject(head));
  checkModelName(name);
  const {
    task: _task,
    name: _name,
    ...settings
  } = await readConfig(path, strictKeys({ ...head, ...inYaml(taskNamed(task).settings) }));
  return { task, name, settings: fromYaml(settings, path) };
}

/** Runs a job.yaml, and saves the model as the next version of its name. `seed` serves where the job sets none. */
export async function runJob(
  graph: Graph,
  path: string,
  { models, params: _, seed, ...runtime }: JobOptions & { seed?: number } = {},
): Promise<TrainResult> {
  const {
    task: taskName,
    name,
    settings: { tensorboard, ...settings },
  } = await readJob(path);
  const task = taskNamed(taskName);
  if (!task.standsAlone) graph.mustExist();
  // A registry that cannot be reached is said before the training, not after it.
  await Registry.use(models, (registry) => registry.summary(name));
  const model = (await task.fit(graph, { seed, ...settings }, runtime, models)) as Model;
  try {
    const version = await saveModel(model, name, { models });
    if (typeof tensorboard === "string")
      await (await import("../training/tensorboard.js")).writeTensorBoard(
        join(tensorboard, `${name}-v${version.version}`),
        model.evaluation.learning,
      );
    return {
      ...version,
      task: taskName,
      verdict: task.verdict(model),
      metrics: model.evaluation,
    };
  } finally {
    await model.close();
  }
}
