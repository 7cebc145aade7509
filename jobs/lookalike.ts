import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { z } from "zod";
import { Drafts } from "../core/atomic-file.js";
import { checkShape, strictKeys } from "../core/config-file.js";
import { badInput } from "../core/errors.js";
import { type Evaluation, verdictOf } from "../gnn/lookalike/evaluation.js";
import type { Ranking } from "../gnn/lookalike/model.js";
import { idList, lookalikeSettings } from "../gnn/lookalike/options.js";
import { lookalikeReport } from "../gnn/lookalike/report/page.js";
import { LookalikeTrainer } from "../gnn/lookalike/trainer.js";
import { planView } from "../gnn/model-graph.js";
import type { Graph } from "../graph-store/graph.js";
import { writeTable } from "../loaders/tables/table-writer.js";
import { digest } from "../training/checkpoint.js";
import { SOLO } from "../training/distributed/team.js";
import { count, percent } from "../training/html.js";
import { checkModelName, Registry, type Version } from "../training/registry/registry.js";
import type { Run } from "../training/run.js";
import { AudienceTable, audienceSettings } from "./audience-table.js";
import { checkOutput, sibling } from "./output.js";
import { type RunOptions, resumable } from "./resuming.js";

const AUDIENCE = "audience.csv";

export const lookalikeJobSettings = {
  ...lookalikeSettings,
  ...audienceSettings,
  /** Users to keep out of the audience. */
  exclude: idList.optional(),
  out: z.string().min(1).default(AUDIENCE),
  /** Saves the model under this name. */
  name: z.string().optional(),
};

export type LookalikeJob = z.input<z.ZodObject<typeof lookalikeJobSettings>>;

export interface LookalikeResult {
  audience: string;
  report: string;
  rows: number;
  control?: { file: string; rows: number };
  saved?: Version;
  verdict: string;
  signal: Evaluation["signal"];
  auc?: number;
  seeds: Evaluation["seeds"];
}

/** Runs one campaign on a trainer that others may share. It also returns the chosen nodes. */
export async function runCampaign(
  trainer: LookalikeTrainer,
  job: LookalikeJob,
  models?: string,
  title?: string,
): Promise<[LookalikeResult, Int32Array]> {
  const { top, holdout, columns, hash, explain, exclude, out, name, ...settings } = checkShape(
    strictKeys(lookalikeJobSettings),
    job,
    () => "The lookalike",
  );
  const { graph } = trainer;
  const team = trainer.runtime.run?.team ?? SOLO;
  const [report, controlFile] = [sibling(out, () => ".html"), sibling(out, (extension) => `.control${extension}`)];
  for (const path of holdout ? [out, controlFile] : [out])
    if (team.isLeader) await checkOutput(path, [settings.seeds, settings.negatives, exclude]);
  if (name !== undefined) checkModelName(name);
  const table = new AudienceTable(graph, planView(graph, settings).node, { top, holdout, columns, hash, explain });
  const excluded = (await trainer.match("exclusions", exclude ?? [], settings)).nodes;

  const model = await trainer.train(settings);
  const publish = async ({ nodes, logits }: Ranking): Promise<[LookalikeResult, Int32Array]> => {
    const { chosen, control, unreachable } = await table.cut(nodes);
    if (chosen.length === 0)
      throw badInput(
        "Nobody is left to choose after the filter, the exclusions and the missing keys.",
        "Loosen one of them.",
      );
    const notes = [
      ...(top !== "all" && chosen.length < top
        ? [`Only ${count(chosen.length)} users could be chosen, of the ${count(top)} asked for.`]
        : []),
      ...(holdout
        ? [
            `A control group of ${percent(holdout)} keeps out ${count(control.length)} users who would have been chosen.`,
          ]
        : []),
      ...(unreachable > 0
        ? [`${count(unreachable)} users were passed over because they have no ${columns?.join(" or ")}.`]
        : []),
    ];
    for (const note of notes) model.data.progress.notice(note);
    const page = await lookalikeReport(model, { chosen, candidates: nodes, notes }, title);
    const saved = await Drafts.publish(async (drafts) => {
      await writeTable(await drafts.add(out), table.columns, table.rows(model, { nodes: chosen, logits }));
      if (holdout)
        await writeTable(await drafts.add(controlFile), table.columns, table.rows(model, { nodes: control, logits }));
      await writeFile(await drafts.add(report), page);
      return name === undefined
        ? undefined
        : Registry.use(models, async (registry) => registry.save(name, await model.saved(), page));
    });
    const { evaluation } = model;
    const held = holdout ? { file: controlFile, rows: control.length } : undefined;
    return [
      {
        audience: out,
        report,
        rows: chosen.length,
        control: held,
        saved,
        verdict: verdictOf(evaluation),
        signal: evaluation.signal,
        auc: evaluation.heldBack?.auc,
        seeds: evaluation.seeds,
      },
      chosen,
    ];
  };
  try {
    const ranking = await model.rank(undefined, excluded);
    return await team.fromLeader("the audience", () => publish(ranking));
  } finally {
    await model.close();
  }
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
