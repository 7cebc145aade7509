import { learningCharts, lineChart } from "../../training/charts.js";
import { count, figures, type Html, html, page, percent, table, verdict } from "../../training/html.js";
import { rankVerdict } from "./evaluation.js";
import type { Importance, LabelResult, RankEvaluation } from "./format.js";
import { NDCG_AT } from "./measures.js";

const MEASURES = {
  auc: "AUC",
  userAuc: "Per-user AUC",
  logLoss: "Log loss",
  predictedOverObserved: "Predicted over observed",
  mae: "MAE",
  rmse: "RMSE",
  ndcg: `NDCG@${NDCG_AT}`,
} as const;
const SPLITS = {
  random: "Some rows were held back at random. They chose when to stop, and the final model learns from every row.",
  time: "The latest rows were held back. They chose when to stop, and the final model learns from every row.",
  future: "These are the latest rows of the stream. Each was scored before it was learned from.",
  file: "The rows of the validation file chose when to stop, and were not learned from.",
};
const SHOWN_FEATURES = 30;

function labelSection(result: LabelResult): Html {
  const { name, roc, calibration } = result;
  const format = (value: number): string => String(Number(value.toPrecision(3)));
  const chart = (title: string, [x, y]: string[], points: [number, number][], plain: string): Html => {
    const [from, top] = [Math.min(0, ...points.flat()), Math.max(...points.flat())];
    const to = top > from ? top : from + 1;
    const series = [
      { name: title, points },
      { name: plain, points: [[from, from] as const, [to, to] as const] },
    ];
    return lineChart({
      title,
      x: { label: x, from, to, format },
      y: { label: y, from, to, format },
      series,
      width: 400,
    });
  };
  const shown = Object.entries(MEASURES).flatMap(([key, label]) => {
    const value = result[key as keyof typeof MEASURES];
    return value === undefined ? [] : [[value.toPrecision(4), label] as const];
  });
  return html`<h2>${name}</h2>${figures(shown)}<div class="pair">${roc && chart("ROC", ["False positive rate", "True positive rate"], roc, "Chance")}${calibration && chart("Calibration", ["Mean score, by tenths", "Mean label"], calibration, "Perfect")}</div>`;
}

export function importanceTable(importance: Importance): Html {
  const rows = importance.map(({ name, share }) => [name, percent(share)]);
  return table(["Feature", "Share"], rows);
}

export function rankReport({ evaluation }: { evaluation: RankEvaluation }, title: string): string {
  const { heldBack, learning, rows, model } = evaluation;
  const isGood =
    heldBack?.labels.every(({ beatsConstant, giveaways }) => beatsConstant && giveaways.length === 0) ?? false;
  return page(title, [
    rankVerdict(evaluation)
      .split("\n")
      .map((line) => verdict(isGood, line)),
    html`<p class="note">Model: ${model}${rows > 0 && `, from ${count(rows)} rows`}. ${heldBack && SPLITS[heldBack.split]}</p>`,
    heldBack?.labels.map(labelSection),
    heldBack?.split !== "future" &&
      heldBack && [
        html`<h2>Feature importance</h2><p class="note">Each feature's share of the rise in loss when it alone is shuffled. Features that say the same thing hide one another.</p>`,
        importanceTable(heldBack.importance.slice(0, SHOWN_FEATURES)),
      ],
    learning.length > 0 && [html`<h2>Learning</h2>`, learningCharts(learning, "Held-back loss", "loss")],
  ]);
}
