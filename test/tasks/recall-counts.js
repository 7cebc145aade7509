// Counts a log of views and purchases for its first fold. As a program under mpirun, it writes the last worker's counts to a file.
import { writeFileSync } from "node:fs";
import { serialize } from "node:v8";
import { silent } from "../../dist/core/progress.js";
import { openGraph } from "../../dist/graph-store/graph.js";
import { GraphView } from "../../dist/sampling/graph-view.js";
import { behaviorsOf } from "../../dist/tasks/recall/behaviors.js";
import { survey } from "../../dist/tasks/recall/counts/survey.js";
import { tally } from "../../dist/tasks/recall/counts/tally.js";
import { EventLog, LOG_SIZES } from "../../dist/tasks/recall/event-log.js";
import { Splitter } from "../../dist/tasks/recall/split.js";
import { launchedWorkers } from "../../dist/training/distributed/mpi.js";
import { Team } from "../../dist/training/distributed/team.js";

export function withLog(graph, sizes, work, team) {
  Object.assign(LOG_SIZES, sizes);
  const view = new GraphView(graph, { node: "user", edges: ["buy", "view"], strategy: "uniform" });
  return EventLog.use(view, behaviorsOf(graph.schema, { target: { buy: 3, view: 1 } }), 0, { team }, work);
}

export async function countAll(log) {
  const sample = await log.sample();
  const [{ train, keeps }] = new Splitter(sample, { behaviors: log.behaviors, seed: 0 }).folds();
  const options = { names: ["cooccurrence", "transitions"], keeps, sample: train, horizon: 0, progress: silent };
  const readHere = [];
  for await (const _ of log.map("", ({ first }) => readHere.push(first)));
  return { readHere, sample, survey: await survey(log, 2e12), ...(await tally(log, options)) };
}

if (launchedWorkers() > 1) {
  const [store, sizes, out] = process.argv.slice(2);
  const team = Team.join();
  const graph = await openGraph(store);
  const counted = await withLog(graph, JSON.parse(sizes), countAll, team);
  if (team.shard(team.size).end === team.size) writeFileSync(out, serialize(counted));
  await graph.close();
  team.leave();
}
