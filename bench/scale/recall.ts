/** Default recall: training, lists for a tenth of the nodes, and their quality on the events that came next. */
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { literal, Workspace } from "../../loaders/tables/workspace.js";
import type { Evaluated } from "../../tasks/recall/evaluate.js";
import type { Figures } from "../figures.js";
import { chances, folderOf, SIZES, type Size } from "./graph.js";
import { atEachSize, loaded, withinBudget } from "./load.js";
import { type Cost, measured } from "./measure.js";

const TEST_EVENTS = 40_000;

async function command<Result>(size: Size, args: string[], launcher?: string[]): Promise<Cost & { result: Result }> {
  const { store } = await loaded(size);
  const places = ["--store", store, "--models", join(folderOf(size), "recall", "models")];
  return measured([...args, ...places, ...withinBudget(size)], launcher);
}

export async function trainRecall(size: Size, options: string[] = [], launcher?: string[]): Promise<Cost> {
  await loaded(size);
  // With a live version, the gate would add its own training.
  await rm(join(folderOf(size), "recall"), { recursive: true, force: true });
  const job = join(folderOf(size), "recall.yaml");
  await writeFile(job, JSON.stringify({ task: "recall", name: "shop", target: "buy" }));
  return command(size, ["train", job, ...options], launcher);
}

/** From the model that `trainRecall` left. */
export function recallLists(size: Size, options: string[] = [], launcher?: string[]): Promise<Cost> {
  const [users, out] = ["users.csv", "recall.parquet"].map((name) => join(folderOf(size), name));
  return command(size, ["recall", "shop", "--users", users, "--out", out, ...options], launcher);
}

async function evaluate(size: Size): Promise<Evaluated> {
  const [future, truth] = ["future.parquet", "truth.csv"].map((name) => join(folderOf(size), name));
  const rows = `select src as user, dst as item from ${literal(future)} order by time, src, dst limit ${TEST_EVENTS}`;
  await Workspace.use((workspace) => workspace.run(`copy (${rows}) to ${literal(truth)}`), folderOf(size));
  return (await command<Evaluated>(size, ["evaluate", "shop", "--truth", truth])).result;
}

/** The Recall@20, on the rows of `evaluate`, of the best lists that the histories allow. A larger catalogue lowers it. */
function ceilingOf(size: Size): Promise<number> {
  const [events, truth] = ["events.parquet", "truth.csv"].map((name) => literal(join(folderOf(size), name)));
  return Workspace.use(async (workspace) => {
    await workspace.run(`create table truth as select distinct "user" as src, item as dst from ${truth};
      create table had as select src, dst from ${events} semi join truth using (src)`);
    const best = `select src, dst, 1 as hit from (${chances(size, "(select distinct src from truth)")}) anti join had using (src, dst)
      qualify row_number() over (partition by src order by chance desc, dst) <= 20`;
    const shares = `select avg(coalesce(hit, 0)) as share from truth anti join had using (src, dst)
      left join (${best}) using (src, dst) group by src`;
    return Number((await workspace.rows(`select avg(share) from (${shares})`))[0][0]);
  }, folderOf(size));
}

async function quality(figures: Figures, sizes: readonly Size[]): Promise<void> {
  let tenth: number | undefined;
  for (const size of sizes) {
    const { recall, ndcg } = await evaluate(size);
    const floor = size === SIZES.full ? tenth : undefined;
    figures.add(`recall, ${size.name}: Recall@20`, recall, floor === undefined ? undefined : ">=", floor);
    figures.add(`recall, ${size.name}: NDCG@20`, ndcg);
    figures.add(`recall, ${size.name}: Recall@20 of the Bayes-optimal lists`, await ceilingOf(size));
    if (size === SIZES.tenth) tenth = recall;
  }
}

/** The later sections use the models that the first leaves. */
export const RECALL_SECTIONS: Record<string, (figures: Figures, sizes: readonly Size[]) => Promise<unknown>> = {
  "recall-training": (figures, sizes) => atEachSize(figures, "recall's training", sizes, trainRecall),
  "recall-quality": quality,
  "recall-lists": (figures, sizes) => atEachSize(figures, "recall's lists", sizes, recallLists),
};
