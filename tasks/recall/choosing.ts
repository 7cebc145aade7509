/** From slates to scored lists. A score is the chance that the user takes the item, and never rises down a list. */
import { sigmoid } from "../../training/metrics.js";
import { blendScores } from "./blend/blend.js";
import { UNCALIBRATED } from "./blend/calibration.js";
import { pickBest, pickByQuotas } from "./blend/picks.js";
import type { Request, Slate, Standing } from "./channel-set.js";
import type { RecallState } from "./format.js";
import type { ChannelName, RecallSettings } from "./options.js";

export interface Chosen {
  slot: number;
  score: number;
  channel: ChannelName;
}

type Quotas = RecallSettings["quotas"];

/** The channels that it takes to choose by these quotas, or else by the blends. */
export function channelsFor({ names, choosers }: RecallState, quotas: Quotas): Request["channels"] {
  const named = quotas && names.filter((name) => quotas[name] || name === "popularity");
  const of = (standing: Standing): ChannelName[] => named ?? choosers[standing].blend.channels;
  return { blank: of("blank"), cold: of("cold"), warm: of("warm") };
}

function byQuotas(
  { choosers }: RecallState,
  { standing, slots, lists, signals }: Slate,
  quotas: NonNullable<Quotas>,
  top: number,
): Chosen[] {
  let score = 1;
  return pickByQuotas(lists, quotas, top).map(({ place, channel }) => {
    const { slope, shift } = choosers[standing].calibrations[channel] ?? UNCALIBRATED;
    score = Math.min(score, sigmoid(slope * (signals.get(channel) as Float32Array)[place] + shift));
    return { slot: slots[place], score, channel };
  });
}

export function choose(state: RecallState, slates: readonly Slate[], quotas: Quotas, top: number): Chosen[][] {
  if (quotas) return slates.map((slate) => byQuotas(state, slate, quotas, top));
  return slates.map((slate) => {
    const picks = pickBest(slate, blendScores(state.choosers[slate.standing].blend, slate), top);
    return picks.map(({ place, channel, logOdds }) => ({ slot: slate.slots[place], score: sigmoid(logOdds), channel }));
  });
}
