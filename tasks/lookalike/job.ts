import { resolve } from "node:path";
import { z } from "zod";
import { closing } from "../../core/closing.js";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { planView } from "../../gnn/graph-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import type { ListOptions } from "../../loaders/people/column-survey.js";
import { filesOf, type IdList, type IdLists, listsOf } from "../../loaders/people/id-list.js";
import { People } from "../../loaders/people/people.js";
import { sizeShape } from "../../loaders/people/shortlist.js";
import { digest } from "../../training/checkpoint.js";
import { SOLO } from "../../training/distributed/team.js";
import { checkModelName, Registry, type Version } from "../../training/registry/registry.js";
import type { Run } from "../../training/run.js";
import { saveVersion } from "../promotion.js";
import { type RunOptions, resumable } from "../resuming.js";
import { AUDIENCE, AudienceFiles, fileSettings, type LookalikeResult, USUAL_SIZE } from "./audience/files.js";
import { formatOr } from "./audience/table.js";
import { writeUnmatched } from "./audience/unmatched.js";
import type { LookalikeModel } from "./model.js";
import { type LookalikeSettings, lookalikeSettings } from "./options.js";
import { lookalikeTask } from "./task.js";
import { LookalikeTrainer } from "./train.js";

export const lookalikeJobSettings = {
  ...lookalikeSettings,
  ...fileSettings,
  top: sizeShape.default(USUAL_SIZE),
  /** Where to write the rows of the lists that name nobody in the graph. */
  unmatched: z.string().min(1).optional(),
  /** Saves the model under this name. */
  name: z.string().optional(),
};

export type LookalikeJob = z.input<z.ZodObject<typeof lookalikeJobSettings>>;
type CheckedJob = z.output<z.ZodObject<typeof lookalikeJobSettings>>;

export function listsIn({ seeds, negatives, exclude, match }: LookalikeJob): [IdList, ListOptions][] {
  const each = (lists: IdLists | undefined, purpose: ListOptions["purpose"]): [IdList, ListOptions][] =>
    listsOf(lists).map((list) => [list, { purpose, match }]);
  return [...each(seeds, "seeds"), ...each(negatives, "negatives"), ...each(exclude, "exclusions")];
}

export function trainingSettings(job: CheckedJob): LookalikeSettings {
  return Object.fromEntries(Object.entries(job).filter(([key]) => key in lookalikeSettings)) as LookalikeSettings;
}

/** Saves a model with the size and the format of its audience, for `audience` to cut it the same way again. */
export async function saveWithCut(
  model: LookalikeModel,
  name: string,
  job: CheckedJob,
  report: string,
  models?: string,
): Promise<Version> {
  const saved = await model.saved();
  const settings = { ...saved.job, top: job.top, ...formatOr(job) };
  return saveVersion(lookalikeTask, { name, model, saved: { ...saved, job: settings }, report }, { models });
}

/** Runs one campaign on a trainer that others may share. It also returns the chosen nodes. */
export async function runCampaign(
  trainer: LookalikeTrainer,
  job: LookalikeJob,
  models?: string,
  title?: string,
): Promise<[LookalikeResult, Int32Array]> {
  const checked = checkShape(strictKeys(lookalikeJobSettings), job, () => "The lookalike");
  const { top, unmatched, name } = checked;
  const settings = trainingSettings(checked);
  const { graph } = trainer;
  const team = trainer.runtime.run?.team ?? SOLO;
  const people = People.of(graph, planView(graph, settings).node, settings.country);
  const files = new AudienceFiles(people, checked);
  if (name !== undefined) checkModelName(name);
  if (team.isLeader) {
    if (name !== undefined) await Registry.use(models, (registry) => registry.checkTask(name, "lookalike"));
    const lists = listsIn(settings);
    if (unmatched !== undefined) await writeUnmatched(unmatched, people, lists);
    await files.prepare([...lists.flatMap(([list]) => filesOf(list)), ...filesOf(unmatched)]);
  }

  return closing(trainer.train(settings), async (model) => {
    const ranking = await model.rank();
    const screening = await model.screening();
    const version =
      name === undefined ? undefined : (report: string) => saveWithCut(model, name, checked, report, models);
    return files.publish({ model, ranking, screening, top, title, models, version }, team);
  });
}

/** Runs `work` with a trainer for some campaigns. Their checkpoint is named after `out`, where they write. */
export function withTrainer<T>(
  graph: Graph,
  { out, settings }: { out: string; settings: object[] },
  options: RunOptions,
  work: (trainer: LookalikeTrainer, run: Run) => Promise<T>,
): Promise<T> {
  const { device, threads, cacheBytes, progress } = options;
  const identity = { name: `lookalike-${digest(resolve(out)).slice(0, 12)}`, settings, readsGraph: true };
  return resumable(graph, identity, options, (run) => {
    const trainer = new LookalikeTrainer(graph, { device, threads, cacheBytes, progress, run });
    return work(trainer, run).finally(() => trainer.close());
  });
}

/** Trains on the seeds, and writes the audience and its report. Both appear, whole, or neither does. */
export async function runLookalike(
  graph: Graph,
  job: LookalikeJob,
  options: RunOptions = {},
): Promise<LookalikeResult> {
  const campaign = { out: String(job.out ?? AUDIENCE), settings: [job] };
  const [result] = await withTrainer(graph, campaign, options, (trainer) => runCampaign(trainer, job, options.models));
  return result;
}
