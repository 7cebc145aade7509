/** `npm run demo`: the console, on the synthetic live-room example. `-- --port N` chooses its port. */
import { mkdtempSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { stringify } from "yaml";
import { Random } from "../core/random.js";
import { GraphkinClient, loadGraph, openGraph, runJob, serve } from "../index.js";
import { TOPICS, writeLiveRooms } from "./live-rooms.js";
import { writeImpressions } from "./room-audience.js";
import { playTraffic } from "./room-traffic.js";

const USERS = 1500;

const JOBS = [
  {
    task: "recall",
    name: "rooms",
    target: "visit",
    repeat: true,
    eligible: 'status == "live"',
    hidden: 16,
    rounds: 12,
  },
  {
    task: "rank",
    name: "clicks",
    samples: "impressions.csv",
    item: "room",
    label: "click",
    features: ["device", "minutes_online", "user.*", "item.*", "match.rooms"],
  },
  { task: "lookalike", name: "gamers", seeds: "seeds.csv", model: "sage", hidden: 16 },
];

const { values: flags } = parseArgs({ options: { port: { type: "string", default: "0" } } });
const directory = mkdtempSync(join(tmpdir(), "graphkin-demo-"));
const [store, models] = [join(directory, "store"), join(directory, "models")];
let stop = async (): Promise<void> => {};
process.on("exit", () => rmSync(directory, { recursive: true, force: true }));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stop().finally(() => process.exit()));

const random = new Random("demo");
const files = await writeLiveRooms(directory, USERS, 1, true);
await writeImpressions(join(directory, "impressions.csv"), random, USERS, USERS / 10);
const seeds = Array.from({ length: 60 }, (_, at) => `u${TOPICS * at}\n`);
await writeFile(join(directory, "seeds.csv"), `id\n${seeds.join("")}`);
const { nodes } = await loadGraph(files.graph, { store });
console.log(`Loaded a synthetic graph of ${nodes.user} users and ${nodes.room} live rooms.`);

const graph = await openGraph(store);
for (const job of JOBS) {
  console.log(`Training the ${job.task} model ${job.name}…`);
  const path = join(directory, `${job.name}.yaml`);
  await writeFile(path, stringify(job));
  await runJob(graph, path, { models });
}

const config = { scenes: { home: { recall: { model: "rooms", top: 50 }, ranker: "clicks" } } };
const server = await serve({
  store,
  models,
  data: join(directory, "data"),
  config,
  port: Number(flags.port),
  grpcPort: 0,
});

console.log("Playing a week of synthetic traffic into an experiment…");
const client = new GraphkinClient({ servers: [`127.0.0.1:${server.grpcPort}`] });
await playTraffic(client, graph, store, random);
client.close();
await graph.close();
let closing: Promise<void> | undefined;
stop = () => (closing ??= server.close());
console.log(`
Console: http://127.0.0.1:${server.port}/

Try the user u7 on the Debug page, or ${join(directory, "seeds.csv")} on the Audiences page.
Ctrl-C stops the demo, and removes its directory with all that you made in it.`);
