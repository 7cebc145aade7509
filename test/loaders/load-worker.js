// Makes the loads that its argument lists, under mpirun, and prints how each ended.
import { loadGraph } from "../../dist/loaders/graph/load.js";
import { Team } from "../../dist/training/distributed/team.js";

const team = Team.join();
for (const [description, options] of JSON.parse(process.argv[2])) {
  const notices = [];
  const progress = { step() {}, notice: (text) => notices.push(text) };
  const ending = await loadGraph(description, { ...options, team, progress }).then(
    (result) => ({ result, notices }),
    (error) => ({ error: error.message }),
  );
  if (team.isLeader) await new Promise((resolve) => process.stdout.write(`${JSON.stringify(ending)}\n`, resolve));
}
team.leave();
