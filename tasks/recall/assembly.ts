/** From events and trained towers to the tables that a model's channels read. */
import { range } from "../../core/arrays.js";
import type { Progress } from "../../core/progress.js";
import { Towers, type TowersState } from "../../gnn/towers/towers.js";
import { MAX_EXACT_ITEMS, VectorIndex } from "../../gnn/towers/vector-index.js";
import type { TrainingDataset } from "../../gnn/training-dataset.js";
import type { Cut } from "../../sampling/sample-spec.js";
import type { Matrix } from "../../tensor/matrix.js";
import { INDEXED, type Indexes } from "./channel-set.js";
import { contentVectors } from "./channels/content.js";
import { fitLink, linkRelations } from "./channels/links.js";
import { fitBasis } from "./counts/basis.js";
import { tally } from "./counts/tally.js";
import type { EventLog } from "./event-log.js";
import { distinctEvents, firstEvents, type Interactions, type Keeps } from "./events.js";
import type { ChannelTables, NetworkState } from "./format.js";
import type { ChannelName } from "./options.js";
import type { TowerEvents } from "./towers/batches.js";
import { embedTogether, itemRoots } from "./towers/probe.js";
import { TowerRunner } from "./towers/runner.js";

export const NETWORKS = ["gnn", "dnn"] as const;

export interface Counting {
  data: TrainingDataset;
  names: ChannelName[];
  isDescribed: boolean;
  log: EventLog;
  /** Which of its events count: by default, all. */
  keeps?: Keeps;
  repeat?: boolean;
  /** Items' links are read as they were before this time. */
  before?: number;
  /** Whether the basis is wanted even with no channel that reads it. */
  needsBasis?: boolean;
  /** That of nearly the same events. */
  basis?: Matrix;
}

/** All but the networks, and what those learn from. `sample` is of the events that count. */
export async function countTables(
  sample: Interactions,
  horizon: number,
  counting: Counting,
): Promise<{ tables: ChannelTables; events: TowerEvents }> {
  const { data, names, isDescribed, log, keeps, repeat, needsBasis } = counting;
  const { progress } = data;
  const { itemCount } = log;
  const itemType = log.behaviors.target.to;
  const firsts = firstEvents(sample, itemCount);
  const distinct = distinctEvents(firsts, itemCount);
  const { arrivals, ...counted } = await tally(log, { names, repeat, keeps, sample: distinct, horizon, progress });
  const tables: ChannelTables = { names, isDescribed, networks: {}, ...counted };
  if (names.includes("filter") || needsBasis) {
    progress.step("Fitting the graph filter", 0, 1);
    tables.basis = await fitBasis(distinct, itemCount, data.seed, { start: counting.basis, team: log.team });
    progress.step("Fitting the graph filter", 1, 1);
  }
  if (names.includes("content")) {
    const { before } = counting;
    const steps = linkRelations(data.view.relations, { from: data.type, to: itemType });
    const links = await Promise.all(steps.map((step) => fitLink(data, step, itemCount, before)));
    const { degrees } = tables.counts;
    tables.links = links;
    tables.content = await contentVectors(data, itemType, range(0, itemCount), { links, degrees, before });
  }
  return { tables, events: { sample: repeat ? sample : firsts, count: sample.items.length, arrivals } };
}

/** Towers, with every item's vector as the cut shows it. */
export async function embedItems(
  data: TrainingDataset,
  towers: TowersState,
  cut: Cut = {},
  arrivals: Float64Array = new Float64Array(0),
): Promise<NetworkState> {
  const runner = new TowerRunner(data, new Towers(towers.plan, towers.weights, towers.unseen));
  const roots = itemRoots(range(0, towers.plan.tables[0].count), cut, arrivals);
  const vectors = await embedTogether(data, runner, roots).finally(() => runner.towers.parameters.dispose());
  return { towers, vectors };
}

export const vectorsOf = ({ networks, content }: ChannelTables, name: keyof Indexes): Matrix | undefined =>
  name === "content" ? content : networks[name]?.vectors;

export function indexesFor(tables: ChannelTables, progress: Progress): Indexes {
  const indexes: Indexes = {};
  for (const name of INDEXED) {
    const vectors = vectorsOf(tables, name);
    if (vectors && vectors.rows > MAX_EXACT_ITEMS) indexes[name] = VectorIndex.build(vectors, progress);
  }
  return indexes;
}
