/** One pass over a stream: each batch is scored, then learned from, and at intervals the model is offered to the gate. */

import { dirname, join } from "node:path";
import { Closers, closing } from "../../../core/closing.js";
import { checkShape, readText, strictKeys } from "../../../core/config-file.js";
import { noticeOutage, silent } from "../../../core/progress.js";
import { KeyEncoder } from "../../../features/key-encoder.js";
import type { Graph } from "../../../graph-store/graph.js";
import { dialectOf } from "../../../loaders/tables/dialect.js";
import { KeyedNetwork } from "../../../ranking/keyed-network.js";
import { useDevice } from "../../../tensor/device.js";
import { CHECKPOINT_INTERVAL, checkpointDirectory } from "../../../training/checkpoint.js";
import { Registry } from "../../../training/registry/registry.js";
import type { FollowRound, TrainOptions } from "../../train-options.js";
import { afterTraining } from "../cross-fit.js";
import { Inputs } from "../inputs.js";
import { type Label, type RankSettings, rankSettings } from "../options.js";
import { Exporter } from "./exporter.js";
import type { Feed, FeedContext } from "./feed.js";
import { scoredOf } from "./gate.js";
import { Intake, SampleReader } from "./intake.js";
import { learn, withNegatives } from "./learner.js";
import { checkStream, limitsOf, planRun, trainingInputs, usualBatch } from "./plan.js";
import type { Run } from "./run.js";
import { RunUpkeep } from "./run-upkeep.js";
import { addScores, type StreamStatistics } from "./statistics.js";

export interface StreamJob {
  name: string;
  /** That of its job.yaml. */
  path: string;
  settings: object;
}

type CheckedJob = StreamJob & { settings: RankSettings; label: Label };

export interface StreamOutcome {
  /** The last round, if there were any samples. */
  round?: FollowRound;
  /** What befell samples in this process, in sentences. */
  notes: string[];
}

async function openRun({ name, settings }: CheckedJob, options: TrainOptions): Promise<Run> {
  // The source, the gate and the limits may change while the run goes on. What shapes the parameters may not.
  const { samples, kafka, stream, gate, batch, memory, halfLife, stale, ...shaping } = settings;
  const code = settings.extractors === undefined ? undefined : await readText(settings.extractors);
  const fingerprint = { settings: { ...shaping, extractors: code } };
  const { params } = options;
  if (params !== undefined) return (await import("./shared-run.js")).openSharedRun(params, name, fingerprint, code);
  const { openCheckpointedRun } = await import("./checkpointed-run.js");
  return openCheckpointedRun(checkpointDirectory(options), name, fingerprint, options);
}

async function openFeed(
  { name, path, settings, label }: CheckedJob,
  options: TrainOptions,
  context: FeedContext,
): Promise<Feed> {
  const { kafka, samples = "", missing, model, time = "time" } = settings;
  if (kafka)
    return new (await import("./kafka-feed.js")).KafkaFeed(
      { ...kafka, base: dirname(path), params: options.params, name, label, time },
      context,
    );
  const wanted = model === "mf" && settings.label === undefined ? [] : [label.name];
  const deadLetters = join(checkpointDirectory(options), `${name}.dead-letter.jsonl`);
  return new (await import("./files/feed.js")).FileFeed(
    { pattern: samples, base: dirname(path), wanted, missing, ...dialectOf(settings), deadLetters },
    context,
  );
}

function notesOf(now: StreamStatistics, before: StreamStatistics, { deadLetters }: Feed): string[] {
  const [malformed, unsound, unmatched] = (["malformed", "unsound", "unmatched"] as const).map(
    (name) => now[name] - before[name],
  );
  return [
    malformed > 0 && `${malformed} malformed samples were left out, and are in ${deadLetters} with their reasons.`,
    unsound > 0 && `${unsound} samples were in batches whose gradient was not a number, and were not learned from.`,
    unmatched > 0 && `${unmatched} clicks came too late, or had no impression.`,
  ].filter((note) => note !== false);
}

export async function trainOnStream(graph: Graph, job: StreamJob, options: TrainOptions): Promise<StreamOutcome> {
  const settings = checkShape(strictKeys(rankSettings), job.settings, () => job.path);
  const checked = { ...job, settings, label: checkStream(settings) };
  const {
    models,
    follow = false,
    signal,
    interval = 600_000,
    keep = 10,
    progress = silent,
    checkpointInterval = CHECKPOINT_INTERVAL,
  } = options;
  await Registry.use(models, (registry) => registry.checkTask(job.name, "rank"));
  await useDevice(options);
  return closing(new Closers(), async (closers) => {
    const run = closers.add(await openRun(checked, options));
    const { journal } = run;
    const { statistics } = journal;
    const feed = closers.add(await openFeed(checked, options, { journal, follow, signal, progress }));
    const before = { ...statistics };
    const found =
      (await run.planned()) ?? (await planRun(graph, feed, checked, { ...options, progress })) ?? (await run.planned());
    if (!found) return { notes: notesOf(statistics, before, feed) };
    const { plan, store } = await run.begin(found, limitsOf(settings));
    const network = new KeyedNetwork(plan.stream);
    closers.add({ close: () => network.dispose() });
    const inputs = await Inputs.open(graph, trainingInputs(plan), options);
    // The inputs may have moved to a graph that the upkeep holds, so they close first.
    const upkeep = closers.add(new RunUpkeep(graph, { journal, plan, store, inputs }, options));
    closers.add(inputs);
    await inputs.crossFit((_, recall) => afterTraining(recall, plan.inputs.roles.time !== undefined));
    const reader = new SampleReader(inputs, plan.drawn === undefined ? plan.label : undefined);
    const batchSize = (): number => settings.batch ?? usualBatch(plan.stream, statistics.samples);
    const intake = new Intake(reader, new KeyEncoder(inputs.features()), batchSize);
    const exporter = new Exporter(journal, plan, store, {
      name: job.name,
      settings,
      schema: graph.schema,
      graph: () => upkeep.graph,
      models,
      keep,
      progress,
    });
    await exporter.lookForRival();
    intake.wantsRows = () => exporter.challenge?.wantsRows ?? false;
    const checkpoint = (): Promise<void> => run.checkpoint().then(() => feed.settle?.());
    const due = { round: Date.now() + interval, checkpoint: Date.now() + checkpointInterval };
    for await (const step of feed.steps(intake)) {
      const batch =
        step.batch && plan.drawn !== undefined ? withNegatives(step.batch, plan.drawn, plan.stream.seed) : step.batch;
      const margins = batch && (await learn(network, store, plan.label, batch));
      statistics[margins ? "samples" : "unsound"] += step.batch?.rows.count ?? 0;
      if (margins && plan.label.objective === "binary") addScores(statistics, margins, batch);
      if (margins) exporter.challenge?.add(batch, margins);
      await journal.record(step.marks, margins && scoredOf(margins, batch));
      if (signal?.aborted) break;
      const now = Date.now();
      if (now >= Math.min(due.round, due.checkpoint)) await upkeep.catchUp();
      if (now >= due.round) {
        inputs.reportTooOld(progress);
        const round = await exporter
          .round(journal.isShared ? interval / 2 : 0, intake.recent)
          .catch((error: unknown) => noticeOutage(error, progress));
        if (round) options.onRound?.(round);
        due.round = Date.now() + interval;
      }
      if (now >= due.checkpoint) due.checkpoint = await checkpoint().then(() => Date.now() + checkpointInterval);
    }
    inputs.reportTooOld(progress);
    await upkeep.catchUp();
    const round = await exporter.round(Number.NEGATIVE_INFINITY, intake.recent).finally(checkpoint);
    return { round, notes: notesOf(statistics, before, feed) };
  });
}
