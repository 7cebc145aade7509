/** From samples to a ranker, through a table that `task: rank` learns from. */

import { sum } from "../../core/arrays.js";
import { badInput } from "../../core/errors.js";
import type { Column } from "../../features/feature-set.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import { type Cell, shortFloat, writeTable } from "../../loaders/tables/table-writer.js";
import { Workspace } from "../../loaders/tables/workspace.js";
import { cellText } from "../rank/requests.js";
import { trainRanker } from "../rank/train.js";
import type { RecallModel } from "../recall/model.js";
import { type Baseline, fitPositions, LISTWISE } from "./baseline.js";
import { columnNames } from "./candidate-list.js";
import type { RankerPlan } from "./format.js";
import { FeedRanker, ROLES } from "./ranker.js";
import { rankerFeatures } from "./ranker-features.js";
import type { Sample } from "./samples.js";

const LABEL = "feed.label";
/** The trees only correct a good score, from few hits. */
const TREES = { depth: 4, rate: 0.1 };

export interface RankerJob {
  recall: RecallModel;
  signals: RankerPlan["signals"];
  /** Where the samples are logged lists: the columns of their context. */
  context?: Column[];
  runtime: RuntimeOptions;
}

export interface Fitted {
  ranker: FeedRanker;
  baseline: Baseline;
}

function cellOf(value: unknown): Cell {
  if (typeof value === "number") return Number.isFinite(value) ? value : null;
  return cellText(value);
}

function* rowsOf(
  samples: readonly Sample[],
  baseline: Baseline,
  context: string[],
  names: string[],
): Generator<Cell[][]> {
  for (const sample of samples) {
    const { list, labels } = sample;
    const { places, offsets } = baseline.startOf(sample);
    const time = list.time === undefined ? [] : [new Date(list.time).toISOString()];
    const shared = [list.user, ...time, ...context.map((name) => cellOf(list.context?.[name]))];
    const columns = names.map((name) => list.columns.get(name));
    yield Array.from(places, (at, row) => [
      ...shared,
      list.ids[at],
      shortFloat(offsets[row]),
      labels[at],
      ...columns.map((each) => cellOf(each?.[at])),
    ]);
  }
}

/** The samples that there is something to learn from. A list of candidates with no hit says nothing of their order. */
export const instructive = (samples: readonly Sample[]): Sample[] =>
  samples.filter(({ labels, positions }) => (positions ? labels.length > 0 : sum(labels) % labels.length > 0));

export async function fitRanker(
  { recall, signals, context: logged, runtime }: RankerJob,
  samples: readonly Sample[],
): Promise<Fitted> {
  const { target, data } = recall;
  const baseline = logged ? fitPositions(samples) : LISTWISE;
  const context = (logged ?? []).map(({ name }) => name);
  const names = columnNames(recall, signals);
  const hasTimes = samples[0].list.time !== undefined;
  const { time, ...untimed } = ROLES;
  const header = [ROLES.user, ...(hasTimes ? [time] : []), ...context, ROLES.item, ROLES.offset, LABEL, ...names];
  const model = await Workspace.use(async (workspace) => {
    const path = workspace.freshFile(".parquet");
    const columns = header.map((name) => ({ name }));
    await writeTable(path, columns, rowsOf(samples, baseline, context, names));
    return trainRanker(data.graph, {
      ...runtime,
      ...(hasTimes ? ROLES : untimed),
      ...TREES,
      samples: path,
      decimal: ".",
      label: LABEL,
      group: ROLES.user,
      userType: target.from,
      itemType: target.to,
      features: rankerFeatures(recall, samples, names, logged),
      seed: data.seed,
    });
  });
  const giveaways = model.evaluation.heldBack?.labels[0].giveaways.filter((name) => context.includes(name)) ?? [];
  if (giveaways.length > 0) {
    await model.close();
    throw badInput(
      `In the impressions, ${giveaways[0]} alone gives the label away, so it cannot be known at the time of a request.`,
      "List the columns that can, as in `impressions: { file: shown.csv, context: [device] }`.",
    );
  }
  const { slope, shift } = baseline;
  return { ranker: new FeedRanker(model, { signals, context, slope, shift, skipped: [] }), baseline };
}
