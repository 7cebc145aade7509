/** Synthetic samples, each with the structure that one kind of model is for. */
import { Random } from "../../core/random.js";
import { sigmoid } from "../../training/metrics.js";

export type Structure = "tasks" | "sequence" | "spatiotemporal";

const [TOPICS, ITEMS_PER_TOPIC] = [10, 10];
const [HOUR, START] = [3600, Date.UTC(2026, 0, 1) / 1000];
const many = <T>(count: number, make: (at: number) => T): T[] => Array.from({ length: count }, (_, at) => make(at));

/** Click and order are different wavy functions of the same numbers, and each of four segments has its own. */
function tasks(random: Random): [string, () => unknown[]] {
  const fixed = new Random("tasks");
  const directions = many(2, () => many(4, () => many(2, () => many(12, () => fixed.normal() / Math.sqrt(12)))));
  const row = (): unknown[] => {
    const [segment, x] = [random.below(4), many(12, () => random.normal())];
    const labels = directions.map((task) => {
      const [a, b] = task[segment].map((direction) =>
        direction.reduce((total, weight, at) => total + weight * x[at], 0),
      );
      return Number(random.uniform() < sigmoid(2.5 * Math.sin(2 * a) + 1.5 * a * b - 0.5));
    });
    return [`s${segment}`, ...x.map((value) => value.toFixed(3)), ...labels];
  };
  return [`segment,${many(12, (at) => `x${at}`)},click,order`, row];
}

const itemOf = (topic: number, random: Random): string => `i${topic + TOPICS * random.below(ITEMS_PER_TOPIC)}`;

/** A user clicks on an item whose topic is that of one of their last two. */
function sequence(random: Random): [string, () => unknown[]] {
  const row = (): unknown[] => {
    const [topics, topic] = [many(10, () => random.below(TOPICS)), random.below(TOPICS)];
    const click = random.uniform() < (topics.slice(-2).includes(topic) ? 0.8 : 0.1);
    return [itemOf(topic, random), topics.map((each) => itemOf(each, random)).join(" "), Number(click)];
  };
  return ["item,history,label", row];
}

/** A user has a favourite topic for each of four times of day, and one for each of four places. */
function spatiotemporal(random: Random): [string, () => unknown[]] {
  const row = (): unknown[] => {
    const [byTime, byPlace] = many(2, () => many(4, () => random.below(TOPICS)));
    const visit = (day: number): { time: number; place: string; liked: number[] } => {
      const [slot, place] = [random.below(4), random.below(4)];
      return {
        time: START + (24 * day + 6 * slot) * HOUR + random.below(HOUR),
        place: `p${place}`,
        liked: [byTime[slot], byPlace[place]],
      };
    };
    const [past, now, topic] = [many(24, visit), visit(30 + random.below(30)), random.below(TOPICS)];
    const lists = [
      past.map(({ liked }) => itemOf(liked[random.below(2)], random)),
      past.map(({ time }) => time),
      past.map(({ place }) => place),
    ];
    return [
      itemOf(topic, random),
      now.time,
      now.place,
      ...lists.map((list) => list.join(" ")),
      Number(random.uniform() < (now.liked.includes(topic) ? 0.8 : 0.1)),
    ];
  };
  return ["item,time,place,history,times,places,label", row];
}

/** The text of a CSV file. */
export function syntheticSamples(structure: Structure, rows: number, seed: number): string {
  const [header, row] = { tasks, sequence, spatiotemporal }[structure](new Random(seed, structure));
  return `${[header, ...many(rows, () => row().join(","))].join("\n")}\n`;
}

export const NEARBY = {
  name: "near",
  type: "nearby",
  column: "history",
  target: "item",
  times: "times",
  places: "places",
  time: "time",
  place: "place",
};
