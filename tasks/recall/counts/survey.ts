/** What training must know of the whole log before it counts anything. */
import type { EventLog } from "../event-log.js";
import { Arrivals } from "../events.js";

export interface Survey {
  /** Just after the latest event. A few events that are dated in the future do not move it there. */
  horizon: number;
  /** For each item, the time of its first event, or infinity. */
  arrivals: Float64Array;
  /** For an item that has any. */
  eventsPerItem: number;
  /** Whether some event is of the heaviest behaviour. */
  hasTarget: boolean;
}

const STRAY_SHARE = 0.01;

function timesOf(times: ArrayLike<number>, now: number): { past: number; latest: number; future: number } {
  let past = 0;
  let latest = 0;
  let future = 0;
  for (let at = 0; at < times.length; at++) {
    if (times[at] > now) future++;
    else past = Math.max(past, times[at]);
    latest = Math.max(latest, times[at]);
  }
  return { past, latest, future };
}

export async function survey(log: EventLog, now: number): Promise<Survey> {
  const first = new Arrivals(log.itemCount);
  const parts = log.map("surveying", (part) => {
    first.add(part);
    return { ...timesOf(part.times ?? [], now), hasTarget: part.levels.includes(1) };
  });
  const all = { past: 0, latest: 0, future: 0, hasTarget: false };
  for await (const { past, latest, future, hasTarget } of parts) {
    all.past = Math.max(all.past, past);
    all.latest = Math.max(all.latest, latest);
    all.future += future;
    all.hasTarget ||= hasTarget;
  }
  const arrivals = first.finish(log.team);
  return {
    horizon: 1 + (all.future > STRAY_SHARE * log.size ? all.latest : all.past),
    arrivals,
    eventsPerItem: log.size / arrivals.reduce((seen, time) => seen + Number(Number.isFinite(time)), 0),
    hasTarget: all.hasTarget,
  };
}
