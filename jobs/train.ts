import { z } from "zod";
import { readConfig, strictKeys } from "../core/config-file.js";
import type { Graph } from "../graph-store/graph.js";
import { checkModelName, type Version } from "../training/registry.js";
import { fromYaml, inYaml } from "./job-file.js";
import { type JobOptions, type Model, saveModel, TASKS, taskNamed } from "./tasks.js";

export interface TrainResult extends Version {
  task: string;
  verdict: string;
  metrics: object;
}

/** Runs a job.yaml, and saves the model as the next version of its name. `seed` serves where the job sets none. */
export async function runJob(
  graph: Graph,
  path: string,
  { models, seed, ...runtime }: JobOptions & { seed?: number } = {},
): Promise<TrainResult> {
  const head = { task: z.enum([...TASKS.keys()]), name: z.string() };
  const { task: taskName, name } = await readConfig(path, z.looseObject(head));
  checkModelName(name);
  const task = taskNamed(taskName);
  const {
    task: _task,
    name: _name,
    ...settings
  } = await readConfig(path, strictKeys({ ...head, ...inYaml(task.settings) }));
  const model = (await task.fit(graph, { seed, ...fromYaml(settings, path) }, runtime)) as Model;
  try {
    return {
      ...(await saveModel(model, name, { models })),
      task: taskName,
      verdict: task.verdict(model),
      metrics: model.evaluation,
    };
  } finally {
    await model.close();
  }
}
