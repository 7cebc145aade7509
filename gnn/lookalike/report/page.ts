import { learningCharts, lineChart } from "../../../training/charts.js";
import { count, figures, type Html, html, page, percent, table, verdict } from "../../../training/html.js";
import type { CandidateName, CandidateResult } from "../auto.js";
import { type Evaluation, type HeldBack, verdictOf } from "../evaluation.js";
import type { LookalikeModel } from "../model.js";
import { reachAt } from "../reach.js";
import { traitsOf } from "./traits.js";

const CANDIDATES: Record<CandidateName, string> = {
  propagated: "Propagated features",
  closeness: "Closeness to seeds",
  own: "Own features",
  trees: "Trees on own features",
  sage: "GraphSAGE",
};

function reachSection(heldBack: HeldBack, candidates: number, size?: number): Html {
  const { reach } = heldBack;
  const from = Math.min(reach[0].size, candidates / 2);
  const chart = lineChart({
    title: "Held-back seeds found, by audience size",
    x: { label: "Audience size", from, to: candidates, isLog: true, format: count },
    y: { label: "Held-back seeds found", from: 0, to: 1, format: percent },
    series: [
      { name: "This model", points: reach.map((point) => [point.size, point.model]) },
      { name: "Friends of seeds", points: reach.map((point) => [point.size, point.friends]) },
      { name: "Random", points: reach.map((point) => [point.size, point.size / candidates]) },
    ],
    mark: size !== undefined && size >= from ? { x: size, label: "This audience" } : undefined,
  });
  const sizes = [...new Set([...[0.01, 0.05, 0.1, 0.25].map((share) => Math.round(share * candidates)), size ?? 0])]
    .filter((each) => each >= from)
    .sort((a, b) => a - b);
  const rows = sizes.map((each) => [
    `${count(each)}${each === size ? " (this audience)" : ""}`,
    percent(reachAt(heldBack, each).model),
    percent(reachAt(heldBack, each).friends),
    percent(each / candidates),
  ]);
  return html`<h2>Reach</h2><p class="note">${count(heldBack.seeds)} seeds were hidden from the model, and then ranked among the other users. This is the recall of them at each audience size. The final model learns from every seed.</p>
${chart}${table(["Audience size", "This model", "Friends of seeds", "Random"], rows)}`;
}

function blendSection(tried: CandidateResult[], { heldBack, signal }: Evaluation): Html {
  const sorted = tried.toSorted((a, b) => b.share - a.share);
  const [lead, ...others] = sorted;
  const helpers = others.filter(({ share }) => share >= 0.1).map(({ name }) => CANDIDATES[name].toLowerCase());
  const why = `${CANDIDATES[lead.name]} won the largest share: those weights best told held-back seeds from other users.${helpers.length > 0 ? ` Also in the blend, for the seeds that it misses: ${helpers.join(", ")}.` : ""}`;
  const note = ({ skipped, weight }: CandidateResult): string =>
    skipped ? `Not used: ${skipped}` : weight === 0 ? "Not used: it adds nothing to the others" : "";
  const rows = sorted.map((each) => [
    CANDIDATES[each.name],
    note(each),
    each.auc?.toFixed(3) ?? "",
    percent(each.share),
  ]);
  if (heldBack) rows.push(["The blend", "", heldBack.auc.toFixed(3), ""]);
  return html`<h2>What was tried</h2><p class="note">${signal === "found" ? why : "No candidate showed a signal, so these shares mean little."}</p>
${table(["Candidate", "Note", "Held-back AUC", "Share of the blend"], rows, 2)}`;
}

export interface ReportedAudience {
  /** Best first. */
  chosen: Int32Array;
  candidates: Int32Array;
  /** Facts about how it was cut, such as the size of the control group. */
  notes: string[];
}

/** The report, as one page. It names no user, and shows no key. */
export async function lookalikeReport(
  model: LookalikeModel,
  { chosen, candidates, notes }: ReportedAudience,
  title = "Lookalike audience",
): Promise<string> {
  const { evaluation, settings } = model;
  const { seeds, heldBack, tried, learning } = evaluation;
  const isEveryone = chosen.length > candidates.length / 2;
  const described = isEveryone ? chosen.subarray(0, Math.ceil(candidates.length / 10)) : chosen;
  const traits = await traitsOf(model, described, candidates);
  const size = chosen.length < candidates.length ? chosen.length : undefined;
  const facts = [
    seeds.matched < seeds.given && `${count(seeds.given - seeds.matched)} seeds are not in the graph.`,
    settings.where !== undefined && `Filter: ${settings.where}. ${count(seeds.withinFilter)} of the seeds meet it.`,
    settings.sampleWhere !== undefined && `Filter on neighbours: ${settings.sampleWhere}.`,
    ...notes,
    `Model: ${evaluation.model}.`,
  ];
  return page(title, [
    verdict(evaluation.signal === "found", verdictOf(evaluation)),
    figures([
      [count(chosen.length), `chosen from ${count(candidates.length)}`],
      [`${count(seeds.matched)} of ${count(seeds.given)}`, "seeds matched"],
      ...(heldBack && size ? [[percent(reachAt(heldBack, size).model), "of held-back seeds found"] as const] : []),
      ...(heldBack ? [[heldBack.auc.toFixed(3), "held-back AUC"] as const] : []),
    ]),
    html`<p class="note">${facts.filter(Boolean).join(" ")}</p>`,
    heldBack && reachSection(heldBack, evaluation.candidates, size),
    html`<h2>What sets the audience apart</h2>`,
    traits.length === 0
      ? html`<p class="note">No attribute differs much from those of the other users.</p>`
      : table(
          ["Trait", isEveryone ? "Best tenth" : "Audience", "All candidates"],
          traits.map(({ name, audience, everyone }) => [name, audience, everyone]),
        ),
    tried && blendSection(tried, evaluation),
    html`<h2>Learning curve</h2>`,
    learning.length === 0
      ? html`<p class="note">This model has nothing to learn: it spreads outwards from the seeds.</p>`
      : [
          tried && html`<p class="note">Of the learned candidate with the largest share.</p>`,
          learningCharts(learning, "Held-back AUC"),
        ],
  ]);
}
