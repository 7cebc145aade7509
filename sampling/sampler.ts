import { concatenate } from "../core/arrays.js";
import { badInput } from "../core/errors.js";
import { findNamed } from "../core/schema.js";
import { decodeEdgeValues } from "../graph-store/attribute-codec.js";
import { type Lists, momentAt } from "../graph-store/edge-lists.js";
import { type Hop, numberHop } from "../graph-store/hop.js";
import { type Drawn, type GraphView, joinDrawn } from "./graph-view.js";
import { hopInPlace, samplesInPlace } from "./mapped-hop.js";
import type { HopSpec, HopTimes, RelationEdges, SampledHop, SampleSpec } from "./sample-spec.js";

const NO_NODES = new Int32Array(0);

/** `numberHop` over (node, time) pairs. `times` are those of `first` and then of the drawn nodes. */
function numberTimedHop(first: Int32Array, drawn: Lists, times: Float64Array): Hop & { before: Float64Array } {
  const nodes = concatenate([first, drawn.values]);
  const before = new Float64Array(nodes.length);
  const bits = Math.ceil(Math.log2(1.5 * nodes.length + 2));
  const table = new Int32Array(2 ** bits).fill(-1);
  const positions = new Int32Array(nodes.length);
  let count = 0;
  for (let at = 0; at < nodes.length; at++) {
    const node = nodes[at];
    const time = times[at];
    let slot = Math.imul(Math.imul(time | 0, 0x85ebca6b) ^ node, 0x9e3779b1) >>> (32 - bits);
    while (table[slot] >= 0 && (nodes[table[slot]] !== node || before[table[slot]] !== time))
      slot = (slot + 1) & (table.length - 1);
    if (table[slot] < 0 || at < first.length) {
      table[slot] = count;
      nodes[count] = node;
      before[count++] = time;
    }
    positions[at] = table[slot];
  }
  return {
    sources: nodes.subarray(0, count),
    offsets: drawn.offsets,
    indexes: positions.subarray(first.length),
    before: before.subarray(0, count),
  };
}

/** `kept` are the targets that stay on as sources, and `passedOn` the time that each target gives to what it drew. */
function numberSources(
  kept: Int32Array,
  drawn: Lists,
  { before, passedOn, isOneTime }: HopTimes,
): Omit<SampledHop, "relations"> {
  if (passedOn === undefined || isOneTime) return { ...numberHop(kept, drawn), before: passedOn };
  const { offsets, values } = drawn;
  const times = new Float64Array(kept.length + values.length);
  for (let row = 0; row < kept.length; row++) times[row] = momentAt(before ?? passedOn, row);
  for (let row = 0; row + 1 < offsets.length; row++)
    times.fill(momentAt(passedOn, row), kept.length + offsets[row], kept.length + offsets[row + 1]);
  return numberTimedHop(kept, drawn, times);
}

/** Takes a hop's edges apart again. Within each of its rows, they come relation after relation. */
function byRelation(hop: Hop, drawn: readonly Drawn[]): RelationEdges[] {
  const next = drawn.length > 1 ? hop.offsets.slice() : undefined;
  return drawn.map(({ relation: { name, edge }, rows, lists }) => {
    const { weights, times } = lists;
    const attributes = lists.attributes && Array.from(lists.attributes, (bytes) => decodeEdgeValues(edge, bytes));
    if (!next) return { name, offsets: hop.offsets, indexes: hop.indexes, weights, times, attributes };
    const offsets = new Int32Array(next.length);
    const indexes = new Int32Array(lists.values.length);
    for (let at = 0; at < rows.length; at++) {
      const end = lists.offsets[at + 1];
      for (let slot = lists.offsets[at]; slot < end; slot++) indexes[slot] = hop.indexes[next[rows[at]]++];
      offsets[rows[at] + 1] = end;
    }
    for (let row = 1; row < offsets.length; row++) offsets[row] ||= offsets[row - 1];
    return { name, offsets, indexes, weights, times, attributes };
  });
}

async function drawHop(
  view: GraphView,
  targets: Int32Array,
  hop: HopSpec,
  spec: SampleSpec,
  times: HopTimes,
): Promise<SampledHop> {
  const drawn = await view.draw(targets, hop, { ...spec, before: times.before });
  const kept = hop.relation === undefined ? targets : NO_NODES;
  const numbered = numberSources(kept, joinDrawn(targets.length, drawn), times);
  return { ...numbered, relations: byRelation(numbered, drawn) };
}

function check(view: GraphView, { seeds, hops, before, sharedBefore, hidden = [] }: SampleSpec): void {
  let stranger = 0;
  while (stranger < seeds.length && view.has(seeds[stranger])) stranger++;
  if (stranger < seeds.length)
    throw badInput(`Seed ${stranger} is ${seeds[stranger]}, which is no node.`, "Leave out ids that the graph lacks.");
  if (hops.length === 0 || !hops.every(({ fanout }) => fanout >= 1 && fanout === Math.floor(fanout)))
    throw badInput("A sample needs hops, each with a whole fan-out of 1 or more.", "Use `layerHops([15, 10])`, say.");
  if (typeof before === "object" && before.length !== seeds.length)
    throw badInput(`There are ${before.length} times for ${seeds.length} seeds.`, "Give one for each, or one number.");
  const times = typeof before === "number" ? [before] : (before ?? []);
  if (times.some((time) => !(time >= (sharedBefore ?? Number.NEGATIVE_INFINITY))))
    throw badInput("A seed's time is not a number, or is before `sharedBefore`.", "Give milliseconds since 1970.");
  for (const { edge } of hidden) findNamed("edge type", view.graph.schema.edges, edge);
}

/** Draws a spec's hops. What a seed gets depends on the spec and the store, and never on the other seeds or on a cache. */
export async function sampleHops(view: GraphView, spec: SampleSpec): Promise<SampledHop[]> {
  check(view, spec);
  const hops: SampledHop[] = [];
  let targets = spec.seeds;
  let before = spec.before ?? spec.sharedBefore;
  const isInPlace = samplesInPlace(view, spec);
  for (const [depth, given] of spec.hops.entries()) {
    const hop = { ...given, stream: given.stream ?? depth };
    const passedOn = (spec.hops.length > 1 ? spec.sharedBefore : undefined) ?? before;
    const keepsNone = hop.relation !== undefined || targets.length === 0;
    const isOneTime = typeof passedOn !== "object" && (keepsNone || before === passedOn);
    const times = { before, passedOn, isOneTime };
    const sampled = isInPlace
      ? hopInPlace(view, targets, hop, spec, times)
      : await drawHop(view, targets, hop, spec, times);
    hops.push(sampled);
    targets = sampled.sources;
    before = sampled.before;
  }
  return hops;
}
