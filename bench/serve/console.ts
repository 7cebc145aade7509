/** How long Chromium takes to show the console's two largest things, in a new tab with an empty cache. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { Random } from "../../core/random.js";
import { loadGraph, openGraph, saveModel, trainRanker } from "../../index.js";
import { type Figures, median, seconds } from "../figures.js";
import { COMMAND, WORK } from "../places.js";
import { launchChromium } from "../services/chromium.js";
import { freePort, HOST, Server } from "../services/server.js";

const [NEIGHBORS, VERSIONS, TRIES] = [1_000_000, 1000, 5];

async function writeTable(path: string, header: string, count: number, rowOf: (at: number) => string): Promise<string> {
  await writeFile(path, `${header}\n${Array.from({ length: count }, (_, at) => rowOf(at)).join("\n")}\n`);
  return path;
}

/** A synthetic star and its fans, and one small ranker that is saved many times. */
async function writeSite(directory: string): Promise<void> {
  const [store, models] = ["store", "models"].map((name) => join(directory, ".graphkin", name));
  const file = await writeTable(
    join(directory, "fans.csv"),
    "src,dst,at",
    NEIGHBORS,
    (at) => `${at},one,${1.7e9 + at}`,
  );
  await loadGraph(
    { nodes: { user: {}, star: {} }, edges: { fan: { from: "user", to: "star", file, time: "at" } } },
    { store },
  );
  const random = new Random("console");
  const rowOf = (at: number): string => `${at % 10},${Number(random.below(10) < at % 10)}`;
  const samples = await writeTable(join(directory, "clicks.csv"), "visits,label", 2000, rowOf);
  const graph = await openGraph(store);
  const model = await trainRanker(graph, { samples, label: "label", model: "gbdt" });
  for (let version = 0; version < VERSIONS; version++) await saveModel(model, "clicks", { models });
  await model.close();
  await graph.close();
}

async function secondsToShow(browser: Browser, address: string, selector: string): Promise<number[]> {
  const times: number[] = [];
  while (times.length < TRIES) {
    const page = await browser.newPage();
    const show = async (): Promise<void> => {
      await page.goto(address, { waitUntil: "commit" });
      await page.waitForFunction((wanted) => document.querySelector(wanted), selector);
      await page.evaluate(() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))));
    };
    times.push(await seconds(show));
    await page.close();
  }
  return times;
}

export async function benchConsole(figures: Figures): Promise<void> {
  const [directory, port] = [await mkdtemp(join(WORK, "console-")), await freePort()];
  const main = [process.execPath, COMMAND];
  const server = new Server(port, directory, [...main, "serve", "--port", `${port}`, "--grpc-port", "0"]);
  const browser = await launchChromium();
  const cases = [
    ["a node with 1M neighbours, listed", "graph/star/one", `a[href="#/graph/user/${NEIGHBORS - 1}"]`],
    ["a node with 1M neighbours, drawn", "graph/star/one", '[aria-label="A drawing of 13 nodes"]'],
    ["a list of 1,000 versions", "models/clicks", `a[href="#/models/clicks/${VERSIONS}"]`],
  ];
  try {
    await writeSite(directory);
    await server.start();
    for (const [name, route, selector] of cases) {
      const times = await secondsToShow(browser, `http://${HOST}:${port}/#/${route}`, selector);
      figures.add(`console, ${name}: median seconds`, median(times), "<", 1);
      figures.add(`console, ${name}: seconds, the slowest of ${TRIES}`, Math.max(...times));
    }
  } finally {
    await Promise.all([browser.close(), server.stop()]);
    await rm(directory, { recursive: true });
  }
}
