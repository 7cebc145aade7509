import { Shortlist } from "../../loaders/people/shortlist.js";
import { eraseFromGraph } from "../graph-erasure.js";
import { readsEdgeFeatures, readsOfDataset, readsOfFilter } from "../graph-reads.js";
import type { Task } from "../task.js";
import { verdictOf } from "./evaluation.js";
import { lookalikeFormat, type SavedLookalike } from "./format.js";
import { lookalikeBaselines } from "./gate.js";
import { LookalikeModel } from "./model.js";
import { type LookalikeSettings, lookalikeSettings } from "./options.js";
import { lookalikeReport } from "./report/page.js";
import { trainLookalike } from "./train.js";

export const lookalikeTask: Task<LookalikeModel, SavedLookalike> = {
  settings: lookalikeSettings,
  format: lookalikeFormat,
  scoresTogether: true,
  fit: (graph, settings, options) => trainLookalike(graph, { ...(settings as LookalikeSettings), ...options }),
  load: LookalikeModel.restore,
  compare: async ({ evaluation }) => lookalikeBaselines(evaluation),
  reads({ job, state: { graph, parts } }, schema) {
    const edgeFeatures = parts.some((part) => part.kind === "network" && readsEdgeFeatures(part.network));
    return [...readsOfDataset(schema, graph, edgeFeatures), ...readsOfFilter(schema, graph.plan.node, job.where)];
  },
  verdict: ({ evaluation }) => verdictOf(evaluation),
  async report(model, title) {
    const screening = await model.screening();
    return lookalikeReport(model, await Shortlist.of((await model.rank()).nodes, screening), "all", title);
  },
  async erase(eraser, state) {
    const rows = eraseFromGraph(eraser, state.graph);
    for (const part of state.parts) if ("table" in part) eraser.zeroRows(part.table, rows);
    for (const list of ["seeds", "negatives"] as const)
      state[list] = eraser.blankIds(state.graph.plan.node, state[list]).ids;
    return undefined;
  },
};
