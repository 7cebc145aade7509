/** Judges a stream's model, and makes it the live version if it passes. */

import { z } from "zod";
import { GraphkinError } from "../../../core/errors.js";
import type { Progress } from "../../../core/progress.js";
import type { Schema } from "../../../core/schema.js";
import type { RawValue } from "../../../features/extractors/extractor.js";
import type { Graph } from "../../../graph-store/graph.js";
import { type Comparison, isClearlyWorse } from "../../../training/registry/comparison.js";
import { type Gate, Registry, type Version } from "../../../training/registry/registry.js";
import { keepRefusal, RefusedVersion } from "../../../training/registry/review.js";
import { toStore } from "../../../training/registry/saved-format.js";
import { isSound, type SparseStore } from "../../../training/sparse/contract.js";
import { liveVersion } from "../../promotion.js";
import type { FollowRound } from "../../train-options.js";
import { rankVerdict } from "../evaluation.js";
import { type RankEvaluation, type RankState, rankFormat } from "../format.js";
import { RankModel } from "../model.js";
import type { RankSettings } from "../options.js";
import { profileColumns } from "../profiles.js";
import { rankReport } from "../report.js";
import { Challenge } from "./challenge.js";
import { evaluateGate, LEAST_EVALUATED, rowsIn } from "./gate.js";
import type { ExportLock, Exports, Journal } from "./journal.js";
import type { RunPlan } from "./run.js";
import { progressiveAuc } from "./statistics.js";

export interface ExportOptions {
  name: string;
  settings: RankSettings;
  schema: Schema;
  /** The one that the run reads now. */
  graph(): Graph;
  models?: string;
  keep: number;
  progress: Progress;
}

interface Offer {
  evaluation: RankEvaluation;
  recent: readonly RawValue[][];
  /** Why the stream's own gate refuses it. */
  refusal?: string;
}

/** A server reads a version's whole chain, so after this many a new one starts. */
const LONGEST_CHAIN = 20;
/** After a refusal, fewer samples than this are all kept, since a weak signal may only need more. */
const PLENTY = 20_000;
const KEPT_POINTS = 200;
/** The part of a manifest's state that names the run that made it. */
const runOf = z.object({ scorer: z.object({ stream: z.object({ id: z.string() }) }) });

export class Exporter {
  /** There is one while the live version is not this run's. */
  challenge?: Challenge;

  constructor(
    private readonly journal: Journal,
    private readonly plan: RunPlan,
    private readonly store: SparseStore,
    private readonly options: ExportOptions,
  ) {}

  /** Whether the live version is one that another job made. */
  async lookForRival(): Promise<boolean> {
    const { models, name } = this.options;
    const rival = await Registry.use(models, async (registry) => {
      const { live } = await registry.summary(name);
      const manifest = live === undefined ? undefined : await registry.manifest(`${name}@${live}`).catch(() => {});
      return runOf.safeParse(manifest?.state).data?.scorer.stream.id === this.plan.stream.id ? undefined : live;
    });
    this.challenge = rival === undefined ? undefined : (this.challenge ?? new Challenge(this.plan));
    return rival !== undefined;
  }

  /** Nothing, if another worker has had a round within `interval`. `recent` are whole rows. */
  round(interval: number, recent: readonly RawValue[][]): Promise<FollowRound | undefined> {
    return this.journal.withExportLock(async (lock): Promise<FollowRound | undefined> => {
      const [{ exports, scored, save }, { label }, { settings, progress }] = [lock, this.plan, this.options];
      if (Date.now() - exports.judged < interval) return undefined;
      if (rowsIn(scored) < LEAST_EVALUATED)
        return { outcome: "waiting", verdict: `${rowsIn(scored)} new samples are too few to judge by.` };
      const { rows, result, merit, refusal, hasFallen } = evaluateGate(label, scored, settings.gate, exports);
      const point = {
        round: (exports.learning.at(-1)?.round ?? 0) + 1,
        loss: result.logLoss ?? result.rmse ?? 1 - (result.ndcg ?? 0),
      };
      progress.learned?.("stream", point);
      Object.assign(exports, { judged: Date.now(), learning: [...exports.learning, point].slice(-KEPT_POINTS) });
      const { histogram: _, samples: __, ...counts } = this.journal.statistics;
      const evaluation: RankEvaluation = {
        model: settings.model ?? "lr",
        rows: lock.samples,
        learning: exports.learning,
        heldBack: { rows, split: "future", labels: [result], importance: [] },
        stream: { ...counts, progressiveAuc: progressiveAuc(this.journal.statistics) },
      };
      const outcome = await Registry.use(this.options.models, (registry) =>
        this.export(registry, lock, { evaluation, recent, refusal }),
      );
      if (outcome === undefined || outcome instanceof RefusedVersion) {
        exports.falls += Number(hasFallen ?? false);
        await save(refusal !== undefined && rows > PLENTY ? scored.length >> 1 : 0);
        const verdict =
          refusal === undefined ? outcome?.problem : `Refused, since ${refusal}. ${rankVerdict(evaluation)}`;
        return { outcome: "rejected", verdict: verdict as string, version: outcome?.saved.version };
      }
      Object.assign(exports, { merit, falls: 0 });
      this.challenge = undefined;
      await save(scored.length);
      return { outcome: "promoted", verdict: rankVerdict(evaluation), version: outcome.version };
    });
  }

  /** A run that starts again has few samples to compare on, so a loss stands until as many say otherwise. */
  private async gateOf(exports: Exports): Promise<Gate> {
    const { name, graph, ...options } = this.options;
    if (!(await this.lookForRival())) return {};
    const compare = async (version: number): Promise<Comparison[]> => {
      const { challenge } = this;
      const rows = challenge?.size ?? 0;
      if (exports.lost?.version === version && rows < exports.lost.rows) return exports.lost.comparisons;
      const live = liveVersion({ format: rankFormat, load: RankModel.restore }, `${name}@${version}`, options);
      const comparisons = (await challenge?.compare(graph(), live)) ?? [];
      exports.lost = comparisons.some(isClearlyWorse) ? { version, rows, comparisons } : undefined;
      return comparisons;
    };
    return { compare };
  }

  /** Nothing, if it is refused and has no parameters worth saving. */
  private async export(
    registry: Registry,
    { exports, save }: ExportLock,
    { evaluation, recent, refusal }: Offer,
  ): Promise<Version | RefusedVersion | undefined> {
    const [{ name, settings, schema }, { inputs, label, stream }] = [this.options, this.plan];
    // A refused version is soon removed, so it stands outside every chain.
    const base = refusal === undefined ? await this.baseOf(registry, exports) : undefined;
    // Taking the changes forgets them, so whatever fails from here on, the next version must be whole.
    exports.base = undefined;
    await save(0);
    const changes = await this.store.takeChanges(base === undefined);
    if (!isSound(changes.rows)) {
      if (refusal !== undefined) return undefined;
      throw new GraphkinError(
        "failed",
        "The parameters are not all numbers, and were not exported.",
        "Lower `rate`, and start afresh under another name.",
      );
    }
    const profiles = recent.length > 0 ? profileColumns(inputs, recent) : undefined;
    const state: RankState = {
      inputs: { ...inputs, plan: { ...inputs.plan, profiles } },
      labels: [label],
      scorer: { kind: "stream", stream, changes },
    };
    const metrics = {
      ...evaluation,
      stream: evaluation.stream && { ...evaluation.stream, exportedKeys: changes.rows.weights.length },
    };
    const stored = toStore(rankFormat, { task: "rank", job: settings, schema, metrics, state, base });
    const report = rankReport({ evaluation: metrics }, `Model ${name}`);
    const gate =
      refusal === undefined
        ? await this.gateOf(exports)
        : { refusal: `The stream's gate refused it, since ${refusal}.` };
    const outcome = await registry.save(name, stored, report, gate).catch(keepRefusal);
    await this.dropRefused(registry, exports);
    if (outcome instanceof RefusedVersion) exports.refused = outcome.saved.version;
    else await this.extendChains(registry, exports, outcome.version, base);
    return outcome;
  }

  /** Only the latest refused version is kept. One that has been made live by hand ages out as promoted ones do. */
  private async dropRefused(registry: Registry, exports: Exports): Promise<void> {
    const { name } = this.options;
    const { refused } = exports;
    if (refused === undefined) return;
    exports.refused = undefined;
    const summary = await registry.summary(name);
    if (!summary.versions.includes(refused)) return;
    const isInUse = refused === summary.live || refused === (await registry.previous(summary));
    const isGone = !isInUse && (await registry.remove(`${name}@${refused}`).catch(() => false));
    if (!isGone) exports.chains.push([refused]);
  }

  private async extendChains(registry: Registry, exports: Exports, version: number, base?: number): Promise<void> {
    const { name, keep } = this.options;
    const { created } = await registry.manifest(`${name}@${version}`);
    exports.base = { version, created };
    exports.chains.push([...(base === undefined ? [] : (exports.chains.pop() ?? [])), version]);
    while (exports.chains.slice(1).flat().length >= keep)
      for (const old of exports.chains.shift()?.reverse() ?? [])
        await registry.remove(`${name}@${old}`).catch(() => {});
  }

  /** The version to build on, if this registry still has that very one. */
  private async baseOf(registry: Registry, { base, chains }: Exports): Promise<number | undefined> {
    if (!base || (chains.at(-1)?.length ?? 0) >= LONGEST_CHAIN) return undefined;
    const found = await registry.manifest(`${this.options.name}@${base.version}`).catch(() => undefined);
    return found?.created === base.created ? base.version : undefined;
  }
}
