// Makes the library calls that its argument lists, alone or under mpirun, and prints how each ended.
import { openGraph } from "../../dist/graph-store/graph.js";
import { runCampaigns } from "../../dist/tasks/lookalike/campaigns.js";
import { runLookalike } from "../../dist/tasks/lookalike/job.js";
import { predictTable } from "../../dist/tasks/predict.js";
import { recallTable } from "../../dist/tasks/recall/table.js";
import { WORKER_STEPS } from "../../dist/tasks/recall/towers/budget.js";
import { runJob } from "../../dist/tasks/train.js";
import { launchedWorkers } from "../../dist/training/distributed/mpi.js";
import { SOLO, Team } from "../../dist/training/distributed/team.js";

const functions = { runJob, runLookalike, runCampaigns, predictTable, recallTable };
const usualSteps = WORKER_STEPS.least;
const team = launchedWorkers() > 1 ? Team.join() : SOLO;
const graph = await openGraph(".graphkin/store");
for (const { call, killAt, workerSteps = usualSteps, ...options } of JSON.parse(process.argv[2])) {
  WORKER_STEPS.least = workerSteps;
  let rounds = 0;
  const learned = () => ++rounds === killAt && process.kill(process.pid, "SIGKILL");
  const progress = { learned, step() {}, notice() {} };
  const ending = await functions[call[0]](graph, ...call.slice(1), { team, threads: 1, progress, ...options }).then(
    () => ({ rounds }),
    (error) => ({ error: error.message }),
  );
  if (team.isLeader) await new Promise((resolve) => process.stdout.write(`${JSON.stringify(ending)}\n`, resolve));
}
await graph.close();
team.leave();
