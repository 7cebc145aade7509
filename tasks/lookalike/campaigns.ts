/** Many lookalike campaigns in one run. They share what depends on the graph alone, and each gets what it would alone. */

import { resolve } from "node:path";
import { z } from "zod";
import { replaceFile } from "../../core/atomic-file.js";
import { readConfig, strictKeys } from "../../core/config-file.js";
import { badInput, type ErrorCode, GraphkinError, messageOf } from "../../core/errors.js";
import { pathWithin } from "../../core/paths.js";
import { type Progress, silent } from "../../core/progress.js";
import { countShared } from "../../gnn/structure/neighbor-sets.js";
import type { Graph } from "../../graph-store/graph.js";
import { fileOf, type IdLists } from "../../loaders/people/id-list.js";
import { count, html, page, percent, table, verdict } from "../../training/html.js";
import { checkModelName } from "../../training/registry/registry.js";
import { fromYaml, inYaml } from "../job-file.js";
import { checkOutput, sibling } from "../output.js";
import type { RunOptions } from "../resuming.js";
import type { LookalikeResult } from "./audience/files.js";
import { type LookalikeJob, listsIn, lookalikeJobSettings, runCampaign, withTrainer } from "./job.js";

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
  error?: { code: ErrorCode; message: string };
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
      } as LookalikeJob & {
        out: string;
      },
    };
  });
  const summary = pathWithin(out, "summary.html");
  const taken = new Set([resolve(out, "summary").toLowerCase()]);
  for (const { name, job } of campaigns) {
    const claims = [`name ${name}`, resolve(job.out).replace(/(\.\w+)?(\.gz)?$/i, "")].map((claim) =>
      claim.toLowerCase(),
    );
    if (claims.some((claim) => taken.has(claim)))
      throw badInput(
        `${path}: the campaign ${name} would overwrite the files of another, or the summary.`,
        "Give each a name and an output of its own.",
      );
    for (const claim of claims) taken.add(claim);
  }
  const inputs = campaigns.flatMap(({ job }) => listsIn(job).map(([list]) => fileOf(list)));

  const progress = options.progress ?? silent;
  let prefix = "";
  const named: Progress = {
    surface: progress.surface,
    learned: (curve, point) => progress.learned?.(`${prefix}${curve}`, point),
    step: (stage, done, total) => progress.step(`${prefix}${stage}`, done, total),
    notice: (message) => progress.notice(`${prefix}${message}`),
  };
  const settings = campaigns.map(({ name, job }) => ({ ...job, campaign: name }));
  return withTrainer(graph, { out, settings }, { ...options, progress: named }, async (trainer, run) => {
    const outcomes: CampaignOutcome[] = [];
    const audiences = new Map<CampaignOutcome, Int32Array>();
    for (const { name, job } of campaigns) {
      prefix = `${name}: `;
      const outcome: CampaignOutcome = { name, overlap: {} };
      outcomes.push(outcome);
      try {
        const [result, chosen] = await run.stage(`campaign ${name}`, () =>
          run.team.together(async () => {
            if (run.team.isLeader) await checkOutput(job.out, inputs);
            return runCampaign(trainer, job, options.models, `Lookalike audience: ${name}`);
          }),
        );
        outcome.result = result;
        audiences.set(outcome, chosen.toSorted());
      } catch (error) {
        outcome.error = {
          code: error instanceof GraphkinError ? error.code : "failed",
          message: messageOf(error, progress.surface),
        };
        named.notice(outcome.error.message);
      }
    }
    for (const [outcome, mine] of audiences) {
      for (const [other, theirs] of audiences)
        if (other !== outcome) outcome.overlap[other.name] = countShared(mine, theirs) / mine.length;
    }
    if (run.team.isLeader) await replaceFile(summary, summaryPage(outcomes));
    return { summary, campaigns: outcomes };
  });
}
