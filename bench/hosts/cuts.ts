/** The README's cluster commands across several hosts, with a link cut during a load, a training and serving. */
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pause, within } from "../../core/waiting.js";
import { buildMpi } from "../../training/distributed/mpi.js";
import { type Figures, log, seconds } from "../figures.js";
import { ROOT, WORK } from "../places.js";
import { installKafka } from "../services/kafka.js";
import { until } from "../services/server.js";
import { type Site, withSite, writeGraph } from "./site.js";
import type { Traffic } from "./traffic.js";

/** In seconds, how long a job may take to notice that a worker is gone. */
const PATIENCE = 120;
const CUT_MILLISECONDS = 20_000;

async function succeed({ network, readme }: Site, words: string): Promise<void> {
  const { code, said } = await network.run("worker1", readme(words));
  if (code !== 0) throw new Error(`${words} ended with ${code}: ${said}`);
}

/** Cuts the second worker off for good once `isUnderWay`, and adds how the job took it. */
async function cutDuring(
  figures: Figures,
  site: Site,
  job: string,
  isUnderWay: () => Promise<boolean> | boolean,
): Promise<void> {
  const { network } = site;
  const running = network.run("worker1", site.readme(`graphkin ${job}`));
  await until(`the ${job}`, isUnderWay, 300);
  network.cut("worker2");
  const taken = await seconds(() => within(2000 * PATIENCE, running));
  figures.add(`hosts, a worker cut off during \`${job}\`: seconds until it ends`, taken, "<=", PATIENCE);
  const { code } = (await within(0, running)) ?? {};
  figures.add(`hosts, \`${job}\` cut: it ends with a failure`, Number(code !== undefined && code !== 0), ">=", 1);
  await until("the cut worker to end", () => network.processesOn("worker2").length === 0, PATIENCE);
  network.cut();
}

async function loading(figures: Figures, site: Site, directory: string): Promise<void> {
  const edges = async (store = ""): Promise<number> =>
    JSON.parse(await site.ask(`graphkin stats --json ${store}`)).edges.friend;
  await writeGraph(directory, 5);
  await succeed(site, "graphkin load");
  const before = await edges();
  await writeGraph(directory, 20);
  const generations = (): Promise<string> => site.ask("redis-cli -c -h redis1 scard 'graphkin:{store}:generations'");
  await cutDuring(figures, site, "load", async () => Number(await generations()) > 1);
  figures.add("hosts, `load` cut: change in the live graph's edges", Math.abs((await edges()) - before), "<=", 0);
  await succeed(site, "graphkin load");
  await site.ask("graphkin check && graphkin load graph.yaml --store alone");
  figures.add(
    "hosts, `load` again: edges more or fewer than one process's",
    Math.abs((await edges()) - (await edges("--store alone"))),
    "<=",
    0,
  );
}

async function training(figures: Figures, site: Site, directory: string): Promise<void> {
  const scores = async (): Promise<string[]> => {
    await site.ask("graphkin predict shoes --input seeds.csv --out scores.csv");
    return (await readFile(join(directory, "scores.csv"), "utf8")).split("\n");
  };
  await cutDuring(figures, site, "train", () => existsSync(join(directory, ".graphkin/checkpoints/shoes.checkpoint")));
  await succeed(site, "graphkin train");
  const resumed = await scores();
  await succeed(site, "graphkin train");
  const different = (await scores()).filter((line, at) => line !== resumed[at]).length;
  figures.add("hosts, `train --resume`: scores that differ from an unbroken run's", different, "<=", 0);
}

async function serving(figures: Figures, { network, readme }: Site): Promise<void> {
  const client = network.start(
    "client",
    `${readme("graphkin serve").replace(/exec .*/, "")} exec node ${join(ROOT, "dist/bench/hosts/traffic.js")}`,
  );
  client.stderr?.pipe(process.stderr);
  const lines = createInterface(client.stdout as NodeJS.ReadableStream)[Symbol.asyncIterator]();
  await lines.next();
  for (const host of ["worker1", "worker2"])
    for (const command of ["ingest", "serve"])
      network.start(host, `exec >${host}-${command}.log 2>&1\n${readme(`graphkin ${command}`)}`);
  await lines.next();
  const phases = {
    whole: [],
    "a server cut": ["worker2"],
    "that server back": [],
    "a Redis host cut": ["redis2"],
    "that host back": [],
  };
  for (const [name, hosts] of Object.entries(phases)) {
    log(name);
    network.cut(...hosts);
    client.stdin?.write(`${name}\n`);
    await pause(CUT_MILLISECONDS);
  }
  client.stdin?.end();
  const { sent, lost, different, ...traffic }: Traffic = JSON.parse((await lines.next()).value);
  for (const [name, { asked, failed, troubledSeconds }] of Object.entries(traffic.phases)) {
    figures.add(`hosts, serving, ${name}: requests that failed, of ${asked}`, failed);
    figures.add(`hosts, serving, ${name}: seconds until all are answered within 1 s`, troubledSeconds, "<=", 15);
  }
  figures.add(`hosts, serving: updates lost, of ${sent}`, lost, "<=", 0);
  figures.add("hosts, serving: scores that differ between the servers afterwards", different, "<=", 0);
}

export async function benchHosts(figures: Figures): Promise<void> {
  await installKafka();
  buildMpi();
  await mkdir(WORK, { recursive: true });
  const directory = await mkdtemp(join(WORK, "hosts-"));
  await withSite(directory, async (site) => {
    await loading(figures, site, directory);
    await training(figures, site, directory);
    await serving(figures, site);
  });
  await rm(directory, { recursive: true });
}
