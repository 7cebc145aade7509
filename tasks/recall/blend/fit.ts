/** Fits a blend on each half of the users, tries each on the other half, and keeps their mean. */
import { mix } from "../../../core/random.js";
import type { Signal } from "../channels/channel.js";
import type { ChannelName } from "../options.js";
import { type Blend, blendScores, linearBlend, meanBlend, rescaled } from "./blend.js";
import { Outcomes } from "./calibration.js";
import { type Answered, fitNetwork, frameOf } from "./network.js";
import { type ChannelLists, type Choice, pickBest } from "./picks.js";

export interface Example extends Answered {
  user: number;
  lists: ChannelLists;
  /** How many slates it stands for. Only some of those with no hit are kept. */
  weight: number;
}

/** Whatever validation shows, these stay: what they are for may not have happened yet, or they fill a list. */
const ALWAYS: ChannelName[] = ["trending", "content", "history", "popularity"];
/** A channel is skipped if that loses less than this, in mean log chance of a hit, on at least this many slates. */
const SKIPPING = { loss: 0.002, least: 300, most: 1500 };
const PLAIN_BIAS = -6;

const halfOf = ({ user }: Example): number => mix(0, user) & 1;

/** The same slates, as if only `channels` had been asked. */
function restricted(examples: readonly Example[], channels: readonly ChannelName[]): Example[] {
  return examples.map((example) => ({
    ...example,
    lists: new Map([...example.lists].filter(([name]) => channels.includes(name))),
    signals: new Map(
      [...example.signals].filter(([name]) => {
        const owner = name.split(".")[0] as ChannelName;
        return channels.includes(owner) || !example.lists.has(owner);
      }),
    ),
  }));
}

/** Each example's scores, by the blend that was fitted without its user. */
const crossScores = (halves: readonly Blend[], examples: readonly Example[]): Float32Array[] =>
  examples.map((example) => blendScores(halves[1 - halfOf(example)], example));

/** The mean log of a hit's share of the softmax. One that is no longer a candidate counts as one of very many. */
function likelihood(halves: readonly Blend[], examples: readonly Example[]): number {
  let total = 0;
  let weight = 0;
  for (const [at, scores] of crossScores(halves, examples).entries()) {
    const { lists, hits, gains } = examples[at];
    const offered = new Uint8Array(scores.length);
    for (const list of lists.values()) for (const place of list) offered[place] = 1;
    const best = scores.reduce((a, b) => Math.max(a, b));
    const sum = scores.reduce((all, score) => all + Math.exp(score - best), 0);
    for (const [each, place] of hits.entries()) {
      total += gains[each] * Math.log(1e-3 + (offered[place] * Math.exp(scores[place] - best)) / sum);
      weight += gains[each];
    }
  }
  return total / weight;
}

function neededChannels(halves: readonly Blend[], useful: readonly Example[]): ChannelName[] {
  let { channels } = halves[0];
  if (useful.length < SKIPPING.least) return channels;
  const stride = Math.ceil(useful.length / SKIPPING.most);
  const sample = useful.filter((_, at) => mix(0, at) % stride === 0);
  const whole = likelihood(halves, sample);
  for (const name of channels.filter((each) => !ALWAYS.includes(each))) {
    const rest = channels.filter((each) => each !== name);
    if (likelihood(halves, restricted(sample, rest)) > whole - SKIPPING.loss) channels = rest;
  }
  return channels;
}

/** With each example's best few, by a blend that had not seen its user. */
export interface FittedBlend {
  blend: Blend;
  picks: Choice[][];
}

function calibrated(
  halves: readonly Blend[],
  channels: ChannelName[],
  examples: readonly Example[],
  count: number,
): FittedBlend {
  const served = restricted(examples, channels);
  const outcomes = new Outcomes();
  const picks = crossScores(halves, served).map((scores, at) => {
    const { hits, weight } = served[at];
    const best = pickBest(served[at], scores, count);
    for (const { place } of best) outcomes.add(scores[place], hits.includes(place), weight);
    return best;
  });
  const blend = rescaled(meanBlend(halves[0], halves[1]), outcomes.fit({ slope: 1, shift: 0 }));
  return { blend: { ...blend, channels }, picks };
}

export async function fitBlend(
  channels: ChannelName[],
  signals: readonly Signal[],
  examples: readonly Example[],
  { seed, count }: { seed: number; count: number },
): Promise<FittedBlend> {
  const frame = frameOf(channels, signals, examples);
  const useful = examples.filter(({ hits }) => hits.length > 0);
  const halves: Blend[] = [];
  for (const half of [0, 1]) {
    const some = useful.filter((example) => halfOf(example) === half);
    halves.push(await fitNetwork(frame, some, seed + half));
  }
  return calibrated(halves, neededChannels(halves, useful), examples, count);
}

/** The blend that is one counted channel, and those signals that always count. */
export function plainBlend(
  name: ChannelName,
  channels: ChannelName[],
  signals: readonly Signal[],
  examples: readonly Example[],
  count: number,
): FittedBlend {
  const floors = signals.flatMap(({ name, least }) => (least ? [[name, least]] : []));
  const kept = channels.filter((each) => ALWAYS.includes(each));
  const blend = linearBlend(kept, { ...Object.fromEntries(floors), [name]: 1 }, PLAIN_BIAS);
  return calibrated([blend, blend], kept, examples, count);
}
