/** Compares a stream with a live version that it did not make, on its latest samples, which it scored before learning from them. */
import { range } from "../../../core/arrays.js";
import type { RawValue } from "../../../features/extractors/extractor.js";
import type { Graph } from "../../../graph-store/graph.js";
import { folded } from "../../../loaders/tables/column-names.js";
import { type Comparison, isClearlyWorse } from "../../../training/registry/comparison.js";
import type { LiveVersion } from "../../task.js";
import { compareScores, horizonOf, placeOfLabel, someRows } from "../gate.js";
import type { RankModel } from "../model.js";
import { RowReader } from "../requests.js";
import { scoresOf } from "../scorer.js";
import type { Batch } from "./learner.js";
import type { RunPlan } from "./run.js";

const MOST_ROWS = 5000;
/** Whole rows are costly to make, so after this many samples only one batch in `STRIDE` gives them. */
const EVERY_ROW_UNTIL = 50_000;
const STRIDE = 16;

export class Challenge {
  private readonly samples: { row: RawValue[]; margin: number; label: number; weight: number; group: number }[] = [];
  private seen = 0;
  private batches = 0;
  private readonly timeColumn: number;

  constructor(private readonly plan: RunPlan) {
    const { roles, plan: features } = plan.inputs;
    this.timeColumn = features.columns.findIndex(({ name, kind }) => name === roles.time && kind === "time");
  }

  get size(): number {
    return this.samples.length;
  }

  /** Whether the next batch should come with its whole rows. Without times, no sample is known to be newer than a version. */
  get wantsRows(): boolean {
    if (this.timeColumn < 0 || this.plan.drawn !== undefined) return false;
    return this.seen < EVERY_ROW_UNTIL || this.batches % STRIDE === 0;
  }

  add({ wholeRows = [], labels, weights, groups }: Batch, margins: Float32Array): void {
    this.seen += labels.length;
    this.batches++;
    for (const [at, row] of wholeRows.entries())
      this.samples.push({ row, margin: margins[at], label: labels[at], weight: weights[at], group: groups[at] });
    // The first of them were scored by a model that knew nothing yet.
    this.samples.splice(0, this.samples.length - Math.min(MOST_ROWS, Math.ceil(this.seen / 3)));
  }

  async compare(graph: Graph, live: LiveVersion<RankModel>): Promise<Comparison[]> {
    const { samples, timeColumn } = this;
    const { label, inputs } = this.plan;
    if (samples.length === 0) return [];
    return live.compareOn(graph, async (rival, created) => {
      const horizon = horizonOf(rival, created);
      const newer = range(0, samples.length).filter(
        (at) => Number(samples[at].row[timeColumn] ?? Number.NaN) > horizon,
      );
      const place = placeOfLabel(rival, label);
      if (newer.length === 0 || place < 0) return [];
      const reader = new RowReader(rival.inputs);
      const rows = Array.from(newer, (at) => reader.read(this.messageOf(samples[at].row), undefined, true));
      const scores = (await rival.score(await rival.inputs.complete(rows)))[place];
      const column = (key: "margin" | "label" | "weight"): Float32Array =>
        Float32Array.from(samples, (each) => each[key]);
      const own = {
        scores: scoresOf(column("margin"), label),
        labels: column("label"),
        weights: column("weight"),
        groups: (inputs.roles.group ?? inputs.roles.user) ? Int32Array.from(samples, ({ group }) => group) : undefined,
      };
      const comparisons = compareScores(label, someRows(own, newer), Float32Array.from(scores), "live");
      // The live version goes without any column that the stream does not read. Beating it then shows nothing.
      const read = new Set(inputs.plan.columns.map(({ name }) => folded(name)));
      const isFair = rival.inputs.given.every(({ name }) => read.has(folded(name)));
      return isFair ? comparisons : comparisons.filter(isClearlyWorse);
    });
  }

  private messageOf(row: RawValue[]): Record<string, unknown> {
    const cells = this.plan.inputs.plan.columns.map(({ name, kind }, at) => [
      name,
      kind === "time" && row[at] !== null ? new Date(Number(row[at])) : row[at],
    ]);
    return Object.fromEntries(cells);
  }
}
