import { existsSync } from "node:fs";
import { join } from "node:path";
import { sum } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { type Figures, seconds } from "../figures.js";
import { COMMAND } from "../places.js";
import { privateMemory } from "../proc.js";
import { calling } from "../serve/site.js";
import { folderOf, type Size, usersOf } from "./graph.js";
import { budgetOf, loaded, withinBudget } from "./load.js";
import { lookalike, modelsOf } from "./lookalike.js";

const CALLS = 1000;

/** Scores users who are drawn at random, and then the same again. The caches work if that is faster. */
export async function benchServe(figures: Figures, size: Size): Promise<void> {
  const { store } = await loaded(size);
  if (!existsSync(join(modelsOf(size), "audience"))) await lookalike(size, withinBudget(size));
  const places = ["--store", store, "--models", modelsOf(size), ...withinBudget(size)];
  const command = (port: number): string[] => [
    process.execPath,
    COMMAND,
    "serve",
    "--port",
    "0",
    "--grpc-port",
    `${port}`,
    ...places,
  ];
  await calling(folderOf(size), command, async ({ client, server }) => {
    const score = (draw: string): Promise<number> =>
      seconds(async () => {
        for (const user of new Random(draw).places(usersOf(size), CALLS))
          await client.score({ model: "audience", ids: [String(user)] });
      });
    await score("to compile the code");
    const first = await score("users");
    const again = await score("users");
    const name = `serve, ${size.name}`;
    figures.add(`${name}: private GiB`, sum(privateMemory(server)), "<=", budgetOf(size));
    figures.add(`${name}: milliseconds for a user's first score`, (1000 * first) / CALLS);
    figures.add(`${name}: time for their second, as a ratio`, again / first, "<", 1);
  });
}
