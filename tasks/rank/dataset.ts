/** Reads a job's table twice: a sample of it to fit the features on, and then all of it, to encode. */
import { sum } from "../../core/arrays.js";
import { closingOnFailure } from "../../core/closing.js";
import { badInput } from "../../core/errors.js";
import type { Progress } from "../../core/progress.js";
import { keyOf, uniformAt } from "../../core/random.js";
import type { RawValue } from "../../features/extractors/extractor.js";
import { type Column, type FeatureSet, placeOf } from "../../features/feature-set.js";
import { type Layout, SampleEncoder } from "../../features/samples.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import type { Workspace } from "../../loaders/tables/workspace.js";
import type { Run } from "../../training/run.js";
import { crossFit } from "./cross-fit.js";
import type { Keys } from "./graph-reader.js";
import type { Inputs } from "./inputs.js";
import { fitScale, type Label, type RankSettings } from "./options.js";
import { profileInputs } from "./profiles.js";
import { type RawRows, SampleTable } from "./sample-table.js";
import {
  gatherLabelled,
  type Labelled,
  type Picks,
  revived,
  rowsOf,
  type SpillBlock,
  SpillFile,
} from "./spill-file.js";

const FIT_ROWS = 100_000;
const VALIDATION = { share: 0.15, most: 100_000, least: 20 };

export interface Dataset {
  features: FeatureSet;
  layout: Layout;
  labels: Label[];
  spill: SpillFile;
  /** What a model learns from while it is judged, and what its final form learns from. */
  train: SpillBlock[];
  all: SpillBlock[];
  /** There is none where the rows are too few. Its `groups` are those that NDCG is over, and `users` those of per-user AUC. */
  validation?: Labelled & { users: Int32Array; ordinals: number[]; times: number[] };
  /** The time of the latest row of `all`. */
  latest?: number;
  split: "random" | "time" | "file";
  /** Each label's weighted mean over `train`. */
  averages: number[];
  run: Run;
}

export const countOf = (blocks: readonly SpillBlock[]): number => sum(blocks.map(({ rows }) => rows));

export interface Preparation {
  workspace: Workspace;
  inputs: Inputs;
  settings: RankSettings;
  /** With `isFitted`, their scales and the features are those of an earlier model. */
  labels: Label[];
  isFitted: boolean;
  count: number;
  runtime: RuntimeOptions & { progress: Progress; run: Run };
}

class Reader {
  readonly places: Record<"time" | "group" | "user", number>;
  private readonly columns: Column[];

  constructor(private readonly job: Preparation) {
    const { roles } = job.inputs.state;
    this.columns = [...job.inputs.given];
    const place = (name: string | undefined, kind: "time" | "category"): number =>
      name === undefined ? -1 : placeOf(this.columns, { name, kind });
    this.places = {
      time: place(roles.time, "time"),
      group: place(roles.group ?? roles.user, "category"),
      user: place(roles.user ?? roles.group, "category"),
    };
  }

  open(pattern: string): Promise<SampleTable> {
    const { workspace, inputs, labels } = this.job;
    return SampleTable.open(workspace, pattern, inputs.state.reading, {
      columns: this.columns,
      labels,
      weight: inputs.state.roles.weight,
    });
  }

  keys(rows: RawValue[][], role: "group" | "user"): Int32Array {
    return new Int32Array(rows.map((row) => (this.places[role] < 0 ? 0 : keyOf(String(row[this.places[role]])))));
  }
}

/** Says which rows are held back: the latest where they have times, and otherwise some at random, a whole group at a time. */
function splitter(
  { settings, count, inputs, labels }: Preparation,
  { places }: Reader,
  sample: RawValue[][],
): [Dataset["split"], (row: RawValue[], ordinal: number) => boolean] {
  if (settings.valid !== undefined) return ["file", () => false];
  const share = count * VALIDATION.share < VALIDATION.least ? 0 : Math.min(VALIDATION.share, VALIDATION.most / count);
  const times = new Float64Array(sample.flatMap((row) => (row[places.time] ?? []) as number)).sort();
  const cut = times[Math.floor((1 - share) * times.length)];
  const later = cut === times[0] ? times.find((time) => time > cut) : cut;
  if (share > 0 && later !== undefined) return ["time", (row) => Number(row[places.time] ?? Number.NaN) >= later];
  const key = keyOf(settings.seed ?? 0, "held back");
  const byGroup = inputs.state.roles.group !== undefined || labels.some(({ objective }) => objective === "pairwise");
  return [
    "random",
    (row, ordinal) => uniformAt(key, byGroup ? keyOf(String(row[places.group])) : keyOf(ordinal)) < share,
  ];
}

function refuseConstant(label: Label, { least, most }: { least: number; most: number }, where: string): void {
  if (least < most) return;
  throw badInput(
    least > most
      ? `${where} has no rows to learn from.`
      : `Every row of ${where} that is learned from has ${label.name} = ${least}, so there is nothing to tell apart.`,
    least > most ? "Check `where` and the weights." : "Give rows with at least two different labels.",
  );
}

export async function prepareDataset(job: Preparation): Promise<Dataset> {
  const { workspace, inputs, settings, labels, count, runtime } = job;
  const { progress, run } = runtime;
  const { samples = "", negativeRate = 1, negativesKept = 1, seed = 0 } = settings;
  if (run.edition === 1) inputs.readWithoutHistory(progress);
  const reader = new Reader(job);
  const table = await reader.open(samples);
  async function* keys(): AsyncGenerator<Keys> {
    for (const each of settings.valid === undefined ? [table] : [table, await reader.open(settings.valid)])
      for await (const { rows } of each.read()) yield inputs.keysOf(rows);
  }
  const wanted = { samples: keys, count, hasItems: inputs.state.types.item !== undefined };
  // A run of the first edition ends with the features that its checkpoint has.
  if (run.edition > 1) await inputs.crossFit((name, model) => crossFit(name, model, wanted, runtime));
  const parts: RawRows[] = [];
  for await (const part of table.read({ every: Math.ceil(count / FIT_ROWS) })) parts.push(part);
  const sample = parts.flatMap(({ rows }) => rows);
  const [split, isValidation] = splitter(job, reader, sample);
  const fitOn: Pick<RawRows, "rows" | "ordinals"> = { rows: [], ordinals: [] };
  for (const { rows, ordinals } of job.isFitted ? [] : parts) {
    fitOn.rows.push(...(await inputs.complete(rows.filter((row, at) => !isValidation(row, ordinals[at])))));
    fitOn.ordinals.push(...ordinals.filter((ordinal, at) => !isValidation(rows[at], ordinal)));
  }
  for (const [at, label] of labels.entries()) {
    if (label.objective !== "regression" || job.isFitted) continue;
    const values = parts.flatMap((part) => [...part.labels[at]]);
    fitScale(label, values);
  }
  const features = job.isFitted
    ? inputs.features()
    : await table.locating(fitOn, (rows) => inputs.fit(rows, { seed, progress }));
  const encoder = new SampleEncoder(features);
  const { layout } = encoder;
  await profileInputs(inputs, sample);
  parts.length = sample.length = fitOn.rows.length = 0;

  await run.agree("the fitted features", inputs.state.plan.features);
  const spill = await SpillFile.create(workspace.freshFile(".rows"), layout, labels.length);
  const [train, all, validation, users]: [SpillBlock[], SpillBlock[], Labelled[], number[]] = [[], [], [], []];
  const totals = labels.map(() => ({ weight: 0, label: 0, least: Infinity, most: -Infinity }));
  const together = labels.some(({ objective }) => objective === "pairwise") ? reader.places.group : undefined;
  const dropKey = keyOf(seed, "negatives");
  const held = { ordinals: [] as number[], times: [] as number[] };
  let latest = Number.NEGATIVE_INFINITY;
  let done = 0;
  const encode = async (from: SampleTable, isValid: boolean): Promise<void> => {
    const parts = run.team.map(
      ({ ordinals }) => `encoding ${ordinals.length} rows from ${ordinals[0]}`,
      from.read({ together }),
      async ({ rows, ordinals }) => ({
        encoded: await from.locating({ rows: await inputs.complete(rows), ordinals }, (whole) => encoder.encode(whole)),
        groups: reader.keys(rows, "group"),
        userKeys: reader.keys(rows, "user"),
      }),
    );
    for await (const [part, { encoded, groups, userKeys }] of parts) {
      const { rows, ordinals, weights } = part;
      const block: Labelled = { samples: revived(encoded), labels: part.labels, weights, groups };
      const timeOf = (row: number): number => Number(rows[row][reader.places.time] ?? Number.NaN);
      const isNegative = (row: number): boolean => part.labels.every((values) => values[row] === 0);
      const weighed = rowsOf(block).filter(([, row]) => weights[row] > 0);
      const isEvaluated = ([, row]: Picks[number]): boolean => isValid || isValidation(rows[row], ordinals[row]);
      // A negative that was kept stands for those that were not, which keeps the scores calibrated.
      for (const [, row] of weighed) if (isNegative(row)) weights[row] /= negativesKept;
      const evaluated = weighed.filter(isEvaluated);
      if (users.length < 2 * VALIDATION.most) {
        validation.push(gatherLabelled(layout, labels.length, evaluated));
        users.push(...evaluated.map(([, row]) => userKeys[row]));
        held.ordinals.push(...evaluated.map(([, row]) => ordinals[row]));
        held.times.push(...evaluated.map(([, row]) => timeOf(row)));
      }
      if (isValid) continue;
      for (const [, row] of weighed) if (timeOf(row) > latest) latest = timeOf(row);
      const kept = weighed.filter(
        ([, row]) => !isNegative(row) || uniformAt(dropKey, keyOf(ordinals[row])) < negativeRate,
      );
      for (const [, row] of kept) if (isNegative(row)) weights[row] /= negativeRate;
      const learned = kept.filter((pick) => !isEvaluated(pick));
      for (const [at, total] of totals.entries()) {
        for (const [, row] of learned) {
          total.weight += weights[row];
          total.label += weights[row] * part.labels[at][row];
          total.least = Math.min(total.least, part.labels[at][row]);
          total.most = Math.max(total.most, part.labels[at][row]);
        }
      }
      const blocks = await spill.write(learned);
      train.push(...blocks);
      all.push(...blocks, ...(await spill.write(kept.filter(isEvaluated))));
      done += rows.length;
      progress.step("Encoding samples", Math.min(done, count - 1), count);
    }
  };
  await closingOnFailure(spill, async () => {
    // The rows that the features were fitted on are about to be read again.
    inputs.tooOld = 0;
    await encode(table, false);
    if (settings.valid !== undefined) await encode(await reader.open(settings.valid), true);
    progress.step("Encoding samples", 1, 1);
    inputs.reportTooOld(progress, run.team);
    await inputs.endCrossFit();
    for (const [at, label] of labels.entries()) refuseConstant(label, totals[at], samples);
    await run.agree("the features of the samples", [layout, spill.contents]);
  });
  const whole = {
    ...gatherLabelled(layout, labels.length, validation.flatMap(rowsOf)),
    users: new Int32Array(users),
    ...held,
  };
  const canEvaluate = whole.labels.every((values) => values.some((value) => value !== values[0]));
  const averages = totals.map(({ weight, label }) => label / weight);
  return {
    features,
    layout,
    labels,
    spill,
    train: canEvaluate ? train : all,
    all,
    validation: canEvaluate ? whole : undefined,
    latest: Number.isFinite(latest) ? latest : undefined,
    split,
    averages,
    run,
  };
}
