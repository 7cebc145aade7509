import { setTimeout } from "node:timers/promises";
import { range } from "../core/arrays.js";
import type { GraphView } from "../sampling/graph-view.js";
import type { FeatureCache } from "../sampling/row-source.js";

/** Milliseconds. A request waits for at most one slice, and the pause between two is longer. */
const SLICE = 0.6;
const PAUSE = 1;
const SLICE_NODES = { least: 8, most: 2048 };
/** It gives up on rows that would take longer than this in all, as a language model's do. It judges after `TRIAL`. */
const LONGEST = 300_000;
const TRIAL = 3000;
/** The memory for this many rows is taken at a time. */
const RESERVED_ROWS = 2 ** 16;

/** Reads the row of every node of some types in the time between requests, so that no request finds the cache cold. */
export async function preload(
  cache: FeatureCache,
  { view, pause }: { view: GraphView; pause(): Promise<void> },
  types: readonly string[],
  goesOn: () => boolean,
): Promise<void> {
  const { graph } = view;
  const total = types.reduce((sum, type) => sum + graph.nodeCount(type), 0);
  let size = SLICE_NODES.least;
  let spent = 0;
  let done = 0;
  let reserved = 0;
  for (const type of types) {
    const first = view.firstOf(type);
    for (let next = 0; next < graph.nodeCount(type); ) {
      await setTimeout(PAUSE);
      await pause();
      if (!goesOn() || (spent > TRIAL && spent / done > LONGEST / total)) return;
      if (done >= reserved) {
        await cache.reserve(RESERVED_ROWS + SLICE_NODES.most);
        reserved += RESERVED_ROWS;
      }
      const start = performance.now();
      const nodes = range(next, Math.min(next + size, graph.nodeCount(type)));
      // An index is given out before its node is written.
      const present = next + nodes.length > graph.meta.loaded[type] ? await graph.present(type, nodes) : undefined;
      const wanted = present ? nodes.filter((_, at) => present[at]) : nodes;
      await cache.use(
        wanted.map((node) => first + node),
        () => {},
      );
      const took = performance.now() - start;
      next += nodes.length;
      done += nodes.length;
      spent += took;
      size = Math.max(SLICE_NODES.least, Math.min(SLICE_NODES.most, Math.round(size * (took > SLICE ? 0.8 : 1.1))));
    }
  }
}
