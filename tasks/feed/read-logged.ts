import type { Progress } from "../../core/progress.js";
import type { Graph } from "../../graph-store/graph.js";
import { behaviorsOf } from "../recall/behaviors.js";
import { readImpressions } from "./impressions.js";
import type { Logged } from "./logged-lists.js";
import type { FeedSettings } from "./options.js";
import { readServed } from "./served-lists.js";

/** The job's impressions, or else the lists that were served under `name`. `until` is when the job began, so that a resumed run reads the same lists. */
export async function readLogged(
  graph: Graph,
  settings: FeedSettings,
  { name, until, progress }: { name?: string; until: number; progress: Progress },
): Promise<Logged> {
  const { impressions } = settings;
  const { target } = behaviorsOf(graph.schema, settings);
  if (impressions)
    return readImpressions(target, typeof impressions === "string" ? { file: impressions } : impressions, progress);
  return impressions === false || name === undefined
    ? { lists: [], context: [] }
    : readServed(graph, target.from, name, until);
}
