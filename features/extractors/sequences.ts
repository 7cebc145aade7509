/** Extractors of a user's past items. They give the ids that the feature `target` gives, and so share its embeddings. */
import { z } from "zod";
import { badInput, quoted } from "../../core/errors.js";
import { DAY, parseTime } from "../../core/time.js";
import { asList, asText, type BuiltFeature, type Entries, extractor, type RawValue } from "./extractor.js";

/** The bits of an entry's value. A plain sequence has only the first. */
const NEAR = { past: 1, time: 2, place: 4 };
const HOUR = 36e5;

const options = {
  target: z.string(),
  length: z.int().min(1).max(200).default(20),
  /** Which end of the list is the latest. */
  latest: z.enum(["last", "first"]).default("last"),
};

/** `nearness` gives the value of each place in the list, or 0 to leave it out. */
function pastItems(
  { target: name, length, latest }: z.output<z.ZodObject<typeof options>>,
  target: BuiltFeature,
  nearness: (inputs: RawValue[]) => (at: number) => number,
): BuiltFeature {
  if (target.kind !== "id") throw badInput(`The target ${name} does not give ids.`, "Make it an enum or a hash.");
  return {
    kind: "sequence",
    size: target.size,
    target: name,
    length,
    extract(inputs) {
      const items = asList(inputs[0]);
      const valueAt = nearness(inputs);
      const entries: Entries = { ids: [], values: [] };
      for (let back = 0; back < items.length && entries.ids.length < length; back++) {
        const at = latest === "first" ? back : items.length - 1 - back;
        const value = valueAt(at);
        if (value > 0) entries.values[entries.ids.push(target.extract([items[at]]) as number) - 1] = value;
      }
      return entries;
    },
  };
}

export const sequence = extractor({
  options,
  reads: "tokens",
  build: (given, _, earlier) => pastItems(given, earlier(given.target), () => () => NEAR.past),
});

function radiansOf(place: string): number[] {
  const degrees = place.split(/[:/]/).map(Number);
  if (degrees.length === 2 && degrees.every(Number.isFinite)) return degrees.map((each) => (each * Math.PI) / 180);
  throw badInput(`${quoted(place)} is not a position.`, "Write it as LATITUDE:LONGITUDE, or drop `km`.");
}

function kilometresBetween([latA, lonA]: number[], [latB, lonB]: number[]): number {
  const haversine =
    Math.sin((latB - latA) / 2) ** 2 + Math.cos(latA) * Math.cos(latB) * Math.sin((lonB - lonA) / 2) ** 2;
  return 12_742 * Math.asin(Math.sqrt(Math.min(1, haversine)));
}

/** The past items that are near the request in time of day, or in place. One that is not in the request's past is left out. */
export const nearby = extractor({
  options: {
    ...options,
    times: z.string(),
    places: z.string(),
    time: z.string(),
    place: z.string(),
    hours: z.number().positive().default(2),
    /** Without it, places are near only where they are the same. */
    km: z.number().positive().optional(),
  },
  reads: ({ times, places, time, place }, column) => [
    ...[column, times, places].map((name) => ({ name, kind: "tokens" as const })),
    { name: time, kind: "time" },
    { name: place, kind: "category" },
  ],
  build: (given, _, earlier) =>
    pastItems(given, earlier(given.target), ([items, timeList, placeList, now, here]) => {
      const { hours, km } = given;
      const times = asList(timeList);
      const places = asList(placeList);
      if (times.length !== asList(items).length || places.length !== times.length)
        throw badInput(
          `It has ${asList(items).length} items, ${times.length} times and ${places.length} places.`,
          "Give a time and a place for each item.",
        );
      const isHere = (place: string): boolean =>
        here !== null &&
        place !== "" &&
        (km ? kilometresBetween(radiansOf(place), radiansOf(String(here))) <= km : place === asText(here));
      return (at) => {
        const time = times[at];
        const ago = now === null ? Number.NaN : Number(now) - (typeof time === "number" ? time : parseTime(time));
        if (ago <= 0) return 0;
        const isTimely = Math.min(ago % DAY, DAY - (ago % DAY)) <= hours * HOUR;
        return (isTimely ? NEAR.time : 0) | (isHere(asText(places[at])) ? NEAR.place : 0);
      };
    }),
});
