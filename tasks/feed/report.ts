import { formatTime } from "../../core/time.js";
import { learningCharts } from "../../training/charts.js";
import { type Content, count, html, page, percent, table, verdict } from "../../training/html.js";
import { importanceTable } from "../rank/report.js";
import { recallSections } from "../recall/report.js";
import { type Lead, Z_95 } from "../recall/scorecard.js";
import { GROUPS } from "../recall/split.js";
import { K } from "../recall/validation.js";
import { GROUP_NAMES, intervalOf } from "../recall/verdict.js";
import type { FeedEvaluation, Judgement } from "./format.js";
import type { FeedModel } from "./model.js";

const SOURCES = { events: "what users did next", impressions: "the impressions", served: "the served lists" };
const SHOWN_FEATURES = 15;
const SHOWN_POSITIONS = 10;

const withInterval = ({ mean, error }: Lead): string => `${mean.toFixed(3)} ± ${(Z_95 * error).toFixed(3)}`;

function rankerVerdict({ results: { all }, servedLead, source, isKept, skipped, judgedFrom }: Judgement): string {
  if (!all) return "There is too little to train a ranker on and judge it by, so the feed is recall alone.";
  const { alone, ranked, lead } = all.ndcg;
  const occasion = `${count(all.users)} ${judgedFrom === undefined ? "held-out users" : "users in the latest period"}`;
  const served = servedLead ? `, and ${intervalOf(servedLead)} under the blend that is served` : "";
  const figures = `NDCG@${K} ${withInterval(ranked)} against ${withInterval(alone)} for recall alone; the difference is ${intervalOf(lead)}, on ${occasion}${served}`;
  if (!isKept) return `The feed is recall alone: a ranker on ${SOURCES[source]} did not clearly help (${figures}).`;
  const others = skipped.map((group) => ` ${GROUP_NAMES[group]} get recall's order.`);
  return `The ranker, which learned from ${SOURCES[source]}, helps and is kept (${figures}).${others.join("")}`;
}

export const feedVerdict = (evaluation: FeedEvaluation): string =>
  `Recall. ${evaluation.recallVerdict}\n${rankerVerdict(evaluation)}`;

function method({ source, lists, learnedFrom, judgedFrom }: Judgement): string {
  return [
    `A second recall model was trained ${learnedFrom === undefined ? "without the samples' edges" : `on the events before ${formatTime(learnedFrom)}`}.`,
    `The ranker learned from ${count(lists)} ${source === "events" ? "of its lists, and what each user did next" : "logged lists"}.`,
    `Both were then judged on ${judgedFrom === undefined ? "other users, with each half of them in turn" : `what came from ${formatTime(judgedFrom)} on`}.`,
    source !== "events" &&
      "Each logged list was reordered, and a click counts for more where its position is seldom looked at.",
    "A ranker with a clear lead is judged again under the served model's blend, and must lead there too.",
    `Intervals are of 95%, over users. A figure's is a prediction interval, for as many other users${judgedFrom === undefined ? "" : " in the next period"}.`,
    "What is served has learned from everything.",
  ]
    .filter(Boolean)
    .join(" ");
}

function trialSections(judgement: Judgement): Content {
  const { results, propensities, importance, learning, isKept } = judgement;
  const tableOf = (measure: "ndcg" | "recall", title: string): Content => {
    const rows = (["all", ...GROUPS] as const).flatMap((group) => {
      const result = results[group];
      const found = result?.[measure];
      if (!result || !found) return [];
      const cells = [withInterval(found.alone), withInterval(found.ranked), intervalOf(found.lead)];
      return [[GROUP_NAMES[group], count(result.users), ...cells]];
    });
    return rows.length > 0 && table([title, "Users", "Recall alone", "With the ranker", "Difference"], rows);
  };
  const positions = propensities.slice(0, SHOWN_POSITIONS);
  const features = importance.filter(({ share }) => share > 0).slice(0, SHOWN_FEATURES);
  return [
    html`<p class="note">${method(judgement)}</p>`,
    tableOf("ndcg", `NDCG@${K}`),
    tableOf("recall", `Recall@${K}`),
    positions.length > 0 && [
      html`<h2>Position</h2><p class="note">The chance of a click on the same item, beside its chance in the first place.</p>`,
      table(["Position", ...positions.map((_, at) => String(at + 1))], [["Chance", ...positions.map(percent)]]),
    ],
    isKept && [
      html`<h2>What the ranker adds</h2><p class="note">Each feature's share of the rise in loss when it alone is shuffled.</p>`,
      importanceTable(features),
      learningCharts(learning, "Held-back loss", "loss"),
    ],
  ];
}

export function feedReport({ evaluation, retriever }: FeedModel, title: string): string {
  return page(title, [
    verdict(evaluation.isKept, rankerVerdict(evaluation)),
    evaluation.results.all && trialSections(evaluation),
    html`<h2>Recall</h2>`,
    recallSections(retriever.evaluation),
  ]);
}
