/** The ranking section of `bench:serve`. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Figures } from "../figures.js";
import { anyItem, anyUser } from "./shape.js";
import { serving } from "./site.js";
import { type Call, latencyOf, underUpdates } from "./traffic.js";

const RATE = 50;
const context = { device: "phone" };

const CALLS: [name: string, bound: number, call: Call][] = [
  [
    "predict of 200 items by id",
    15,
    (sender) =>
      sender.call("Predict", { model: "ctr", user: anyUser(), items: Array.from({ length: 200 }, anyItem), context }),
  ],
  [
    "recommend from 200 candidates",
    20,
    (sender) => sender.call("Recommend", { scene: "home", user: anyUser(), context }),
  ],
];

export async function ranking(figures: Figures, directory: string): Promise<void> {
  const config = join(directory, "serve.yaml");
  await writeFile(config, JSON.stringify({ scenes: { home: { recall: "videos", ranker: "ctr" } } }));
  await serving(["--config", config], (site) =>
    underUpdates(site, async () => {
      for (const [name, bound, call] of CALLS) {
        const label = `${name} at ${RATE} a second`;
        figures.add(`${label}: p99 ms`, await latencyOf(figures, label, site, call, RATE), "<=", bound);
      }
    }),
  );
}
