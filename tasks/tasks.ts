/** The table of tasks, and the way from a model to a version and back. */

import { badInput, GraphkinError, quoted } from "../core/errors.js";
import type { Graph } from "../graph-store/graph.js";
import { Registry, type Version } from "../training/registry/registry.js";
import { type Contents, readSaved } from "../training/registry/saved-format.js";
import { arraysOf } from "../training/registry/state-file.js";
import { classifyTask } from "./classify/task.js";
import { customTask } from "./custom/task.js";
import { feedTask } from "./feed/task.js";
import { linkTask } from "./link/task.js";
import { lookalikeTask } from "./lookalike/task.js";
import type { Model, OpenVersion } from "./model.js";
import { type SaveOptions, saveVersion } from "./promotion.js";
import { rankTask } from "./rank/task.js";
import { recallTask } from "./recall/task.js";
import type { JobOptions, Task } from "./task.js";

const TASKS = new Map<string, Task>([
  ["lookalike", lookalikeTask],
  ["classify", classifyTask],
  ["recall", recallTask],
  ["rank", rankTask],
  ["custom", customTask],
  ["link", linkTask],
  ["feed", feedTask],
]);

export const taskNames = (): string[] => [...TASKS.keys()];

/** Adds a task of your own, for this process. */
export function registerTask<Trained extends Model, Saved extends Contents>(
  name: string,
  task: Task<Trained, Saved>,
): void {
  if (TASKS.has(name)) throw badInput(`There is a task ${quoted(name)} already.`, "Choose another name.");
  TASKS.set(name, task);
}

export function taskNamed(name: string): Task {
  const task = TASKS.get(name);
  if (task) return task;
  throw new GraphkinError(
    "incompatible",
    `This release has no task ${quoted(name)}.`,
    "Use the release of Graphkin that trained the model, or a later one; or register the task.",
  );
}

/** Saves a model, with its report, as the next version of `name`, and makes that version live if it passes the gate. */
export async function saveModel(model: Model, name: string, options: SaveOptions = {}): Promise<Version> {
  const saved = await model.saved();
  const task = taskNamed(saved.task);
  const report = await task.report(model, `Model ${name}`);
  return saveVersion(task, { name, model, saved, report }, options);
}

export function openVersion(
  graph: Graph,
  reference: string,
  { models, ...runtime }: JobOptions = {},
): Promise<OpenVersion> {
  return Registry.use(models, async (registry) => {
    const saved = await registry.load(reference);
    const task = taskNamed(saved.task);
    if (!task.standsAlone) graph.mustExist();
    return {
      name: saved.name,
      version: saved.version,
      task: saved.task,
      model: await task.load(graph, readSaved(task.format, saved), { ...runtime, models }),
      weights: arraysOf([saved, ...saved.bases].map(({ state }) => state)).map((values) => new WeakRef(values)),
    };
  });
}

/** Loads the live version of `NAME`, or the version `NAME@3`, to score nodes of `graph`. Close it when you are done. */
export async function loadModel(graph: Graph, reference: string, options: JobOptions = {}): Promise<Model> {
  return (await openVersion(graph, reference, options)).model;
}
