/** A hop in one native call, where the store is read in place; see native/hop.cc. */
import { requireAddon } from "../core/addon.js";
import { keyOf } from "../core/random.js";
import { TornRead } from "../graph-store/edge-tree.js";
import { eachMoment, type MappedDraw, mappedDraw } from "../graph-store/mapped-draw.js";
import { orderOf } from "../graph-store/neighbor-sampler.js";
import type { GraphView } from "./graph-view.js";
import type { HopSpec, HopTimes, RelationEdges, SampledHop, SampleSpec } from "./sample-spec.js";

type RelationDraw = [
  draw: MappedDraw,
  from: number,
  fromEnd: number,
  to: number,
  known: number,
  masksForwards: boolean,
  masksBackwards: boolean,
  ...masks: (Int32Array | boolean)[],
];

const addon = requireAddon<{
  /**
   * The sources, offsets, indexes and sources' times. Then for each relation: its offsets and indexes, unless it is the
   * only one; and where it has them, its weights, its times, and its nodes with the time of each one's oldest edge.
   * Undefined where the store is damaged.
   */
  sampleHop(
    targets: Int32Array,
    before: Float64Array | undefined,
    keepsTargets: boolean,
    ownTimes: Float64Array | undefined,
    passedOn: Float64Array | undefined,
    relations: RelationDraw[],
  ): (Int32Array | Float64Array)[] | undefined;
}>();

/** A condition on neighbours, and edges' attributes, are JavaScript's to read. */
export const samplesInPlace = (view: GraphView, { edgeFeatures }: Pick<SampleSpec, "edgeFeatures">): boolean =>
  view.graph.records.inPlace !== undefined &&
  view.plan.where === undefined &&
  !(edgeFeatures && view.relations.some(({ edge }) => edge.attributes?.length));

export function hopInPlace(
  view: GraphView,
  targets: Int32Array,
  { relation: only, fanout, strategy = view.plan.strategy, stream = 0 }: HopSpec,
  { randomSeed, hidden }: SampleSpec,
  { before, passedOn, isOneTime }: HopTimes,
): SampledHop {
  const { graph, now, cut } = view;
  const steps = view.stepsOf(only);
  const limit = cut.before ?? Number.POSITIVE_INFINITY;
  const moments = steps.some(({ edge }) => edge.timed) ? eachMoment(before ?? cut.before, targets.length) : undefined;
  const arrays = graph.records.inPlace?.((tableOf) =>
    addon?.sampleHop(
      targets,
      cut.before === undefined ? moments : moments?.map((time) => Math.min(time, limit)),
      only === undefined,
      isOneTime ? undefined : eachMoment(before ?? passedOn, targets.length),
      isOneTime ? undefined : eachMoment(passedOn, targets.length),
      steps.map((step) => {
        const masks = view.masksOf(step, hidden);
        const order = orderOf(step, strategy, masks.length > 0 && Number.isFinite(fanout));
        const prefix = { order, key: keyOf(randomSeed, stream, step.name), count: fanout };
        const isUndirected = Boolean(step.edge.undirected);
        return [
          mappedDraw(view.samplerOf(step).adjacency, tableOf, now, prefix),
          view.firstOf(step.from),
          view.endOf(step.from),
          view.firstOf(step.to),
          Math.min(graph.counts.nodes[step.to], view.endOf(step.to) - view.firstOf(step.to)),
          isUndirected || !step.backwards,
          isUndirected || Boolean(step.backwards),
          ...masks.flatMap(({ pairs, hasEvery }) => [pairs, hasEvery]),
        ];
      }),
    ),
  );
  if (!arrays) throw new TornRead();
  let next = 0;
  const integers = (): Int32Array => arrays[next++] as Int32Array;
  const numbers = (): Float64Array => arrays[next++] as Float64Array;
  const sources = integers();
  const offsets = integers();
  const indexes = integers();
  const times = numbers();
  const relations = steps.map((step): RelationEdges => {
    const { weighted, timed, ttl } = step.edge;
    const edges = {
      name: step.name,
      offsets: steps.length > 1 ? integers() : offsets,
      indexes: steps.length > 1 ? integers() : indexes,
      weights: weighted ? numbers() : undefined,
      times: timed ? numbers() : undefined,
    };
    if (ttl !== undefined) view.samplerOf(step).adjacency.noteOldest(integers(), numbers());
    return edges;
  });
  return { sources, offsets, indexes, before: isOneTime ? passedOn : times, relations };
}
