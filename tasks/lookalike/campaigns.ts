/** Many lookalike campaigns in one run. They share what depends on the graph alone, and each gets what it would alone. */

import { resolve } from "node:path";
import { z } from "zod";
import { replaceFile } from "../../core/atomic-file.js";
import { readConfig, strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { memoryFor } from "../../core/memory.js";
import { pathWithin } from "../../core/paths.js";
import { silent } from "../../core/progress.js";
import { countShared } from "../../gnn/structure/neighbor-sets.js";
import type { Graph } from "../../graph-store/graph.js";
import { filesOf, type IdLists } from "../../loaders/people/id-list.js";
import { useDevice } from "../../tensor/device.js";
import { count, html, page, percent, table, verdict } from "../../training/html.js";
import { checkModelName } from "../../training/registry/registry.js";
import { fromYaml, inYaml } from "../job-file.js";
import { sibling } from "../output.js";
import type { RunOptions } from "../resuming.js";
import type { LookalikeResult } from "./audience/files.js";
import { type LookalikeJob, listsIn, lookalikeJobSettings, withTrainer } from "./job.js";
import { type Campaign, claim, type Failure, failureOf, labelled, runOne } from "./threads/campaign.js";
import { CampaignThreads, threadsFor } from "./threads/pool.js";
import type { Ending } from "./threads/thread.js";

const MAX_CAMPAIGNS = 200;

const campaignShape = strictKeys(
  inYaml({
    ...lookalikeJobSettings,
    top: lookalikeJobSettings.top.unwrap().optional(),
    out: z.string().optional(),
    name: z.string(),
    save: z.boolean().optional(),
  }),
);

/** Campaigns may be a list, or a map from their names. */
const asList = (value: unknown): unknown =>
  value !== null && typeof value === "object" && !Array.isArray(value)
    ? Object.entries(value).map(([name, settings]) => ({ name, ...settings }))
    : value;

const fileShape = z.preprocess(
  (value) => (Array.isArray(value) ? { campaigns: value } : value),
  strictKeys({ campaigns: z.preprocess(asList, z.array(campaignShape).min(1).max(MAX_CAMPAIGNS)) }),
);

export interface CampaignOutcome {
  name: string;
  result?: LookalikeResult;
  error?: Failure;
  /** For each other campaign, the share of this audience that is also in that one. */
  overlap: Record<string, number>;
}

export interface CampaignsResult {
  summary: string;
  campaigns: CampaignOutcome[];
}

/** Match rate, size, quality and the largest overlap, as a row of text. */
export function summaryRow({ name, result, overlap }: CampaignOutcome): string[] {
  if (!result) return [name, "failed", "", "", "", ""];
  const [other, share] = Object.entries(overlap).sort((a, b) => b[1] - a[1])[0] ?? ["", 0];
  const quality = { found: "signal", none: "no signal", unknown: "too few seeds to tell" }[result.signal];
  return [
    name,
    quality,
    percent(result.seeds.matched / result.seeds.given),
    count(result.rows),
    result.auc?.toFixed(3) ?? "",
    share > 0 ? `${percent(share)} with ${other}` : "none",
  ];
}

export const SUMMARY_COLUMNS = ["Campaign", "Result", "Seeds matched", "Audience", "Held-back AUC", "Largest overlap"];

function summaryPage(outcomes: CampaignOutcome[]): string {
  const done = outcomes.filter(({ result }) => result);
  const failures = outcomes.flatMap(({ name, error }) =>
    error ? [verdict(false, `${name} failed. ${error.message}`)] : [],
  );
  const overlaps = done.map(({ name, overlap }) => [
    name,
    ...done.map((other) => (other.name === name ? "" : percent(overlap[other.name]))),
  ]);
  return page("Campaigns", [
    failures,
    table(SUMMARY_COLUMNS, outcomes.map(summaryRow), 2),
    done.length > 1 &&
      html`<h2>Overlap</h2><p class="note">The share of each row's audience that is also in the column's.</p>${table(["Campaign", ...done.map(({ name }) => name)], overlaps)}`,
  ]);
}

/** A campaign's own exclusions add to those of the whole run. */
function bothOf(shared?: IdLists, campaignOnly?: IdLists): IdLists | undefined {
  if (shared === undefined || campaignOnly === undefined) return shared ?? campaignOnly;
  return [shared, campaignOnly].flatMap((lists) => (typeof lists === "string" ? { file: lists } : lists));
}

const stemOf = (path: string): string => sibling(resolve(path), () => "");

/** How each campaign ended. Each that finishes is a stage of the run, whichever thread it ran on. */
function runAll(graph: Graph, campaigns: Campaign[], out: string, options: RunOptions): Promise<Ending[]> {
  const { models, progress = silent } = options;
  const inputs = campaigns.flatMap(({ job }) => listsIn(job).flatMap(([list]) => filesOf(list)));
  // A campaign may keep out the audience of an earlier one, and must then wait for it.
  const isChained = inputs.some(
    (input) => /[*?[{]/.test(input) || campaigns.some(({ job }) => resolve(input).startsWith(`${stemOf(job.out)}.`)),
  );
  const threads = isChained ? 1 : threadsFor(graph, campaigns.length, options);
  const cacheBytes = (options.cacheBytes ?? memoryFor("caches")) / threads;
  let current: string | undefined;
  const own = {
    ...options,
    cacheBytes,
    threads: threads > 1 ? 1 : options.threads,
    progress: labelled(progress, () => current),
  };
  const settings = campaigns.map(({ name, job }) => ({ ...job, campaign: name }));
  return withTrainer(graph, { out, settings }, own, async (trainer, run) => {
    const stages = campaigns.map(({ name }) => `campaign ${name}`);
    const isResumed = stages.map((stage) => run.hasFinished(stage));
    const claims = new Int32Array(new SharedArrayBuffer(4 * campaigns.length));
    claims.set(isResumed.map(Number));
    const setup = { address: graph.store.address, pin: graph.pin, campaigns, inputs, claims, cacheBytes, models };
    const others = new CampaignThreads(threads - 1, { ...setup, surface: progress.surface }, progress);
    const endings: Ending[] = [];
    const record = (at: number, ending: Ending): void => {
      endings[at] = ending;
      if ("failure" in ending) progress.notice(`${campaigns[at].name}: ${ending.failure.message}`);
    };
    const recordOthers = async (): Promise<void> => {
      for (const [at, ending] of others.take()) {
        if ("finished" in ending) await run.stage(stages[at], async () => ending.finished);
        record(at, ending);
      }
    };
    try {
      for (const [at, campaign] of campaigns.entries()) {
        if (!isResumed[at] && !claim(claims, at)) continue;
        current = campaign.name;
        const ending = await run
          .stage(stages[at], () => run.team.together(() => runOne(trainer, campaign, inputs, models)))
          .then(
            (finished): Ending => ({ finished }),
            (error: unknown): Ending => ({ failure: failureOf(error, progress) }),
          );
        record(at, ending);
        await recordOthers();
      }
    } finally {
      await others.close();
      // The number of threads for kernels is the whole process's.
      if (threads > 1) await useDevice(options);
    }
    await recordOthers();
    for (const at of campaigns.keys()) if (!endings[at]) record(at, others.lost);
    return endings;
  });
}

/** Runs the campaigns in a YAML file. `shared` gives their default settings, and `out`, the directory to write to. */
export async function runCampaigns(
  graph: Graph,
  path: string,
  { out = "audiences", ...shared }: Partial<LookalikeJob> = {},
  options: RunOptions = {},
): Promise<CampaignsResult> {
  const campaigns = (await readConfig(path, fileShape)).campaigns.map((campaign) => {
    const { name, save, ...campaignOnly } = fromYaml(campaign, path) as Partial<LookalikeJob> & {
      name: string;
      save?: boolean;
    };
    checkModelName(name);
    return {
      name,
      job: {
        ...shared,
        out: pathWithin(out, `${name}.csv`),
        unmatched: shared.unmatched && sibling(shared.unmatched, (extension) => `.${name}${extension}`),
        ...campaignOnly,
        exclude: bothOf(shared.exclude, campaignOnly.exclude),
        name: save ? name : undefined,
      } as Campaign["job"],
    };
  });
  const summary = pathWithin(out, "summary.html");
  const taken = new Set([resolve(out, "summary").toLowerCase()]);
  for (const { name, job } of campaigns) {
    const claims = [`name ${name}`, stemOf(job.out)].map((claim) => claim.toLowerCase());
    if (claims.some((claim) => taken.has(claim)))
      throw badInput(
        `${path}: the campaign ${name} would overwrite the files of another, or the summary.`,
        "Give each a name and an output of its own.",
      );
    for (const claim of claims) taken.add(claim);
  }
  const endings = await runAll(graph, campaigns, out, options);
  const audiences = new Map<CampaignOutcome, Int32Array>();
  const outcomes = endings.map((ending, at): CampaignOutcome => {
    const { name } = campaigns[at];
    if ("failure" in ending) return { name, overlap: {}, error: ending.failure };
    const [result, chosen] = ending.finished;
    const outcome = { name, overlap: {}, result };
    audiences.set(outcome, chosen.toSorted());
    return outcome;
  });
  for (const [outcome, mine] of audiences) {
    for (const [other, theirs] of audiences)
      if (other !== outcome) outcome.overlap[other.name] = countShared(mine, theirs) / mine.length;
  }
  if (options.team?.isLeader ?? true) await replaceFile(summary, summaryPage(outcomes));
  return { summary, campaigns: outcomes };
}
