import { rankerReads } from "../rank/reads.js";
import { rankTask } from "../rank/task.js";
import { recallReads } from "../recall/reads.js";
import { recallTask } from "../recall/task.js";
import type { Task } from "../task.js";
import { feedFormat, readRanker, readRecall, type SavedFeed } from "./format.js";
import { FeedModel } from "./model.js";
import { type FeedSettings, feedSettings } from "./options.js";
import { feedReport, feedVerdict } from "./report.js";

export const feedTask: Task<FeedModel, SavedFeed> = {
  settings: feedSettings,
  format: feedFormat,
  // Only training needs DuckDB, which a server can then do without.
  fit: async (graph, settings, options, _, name) =>
    (await import("./train.js")).trainFeed(graph, { ...(settings as FeedSettings), ...options, name }),
  load: FeedModel.restore,
  reads({ state }, schema) {
    const recall = readRecall(state.recall);
    const ranker = state.ranker && readRanker(state.ranker.model);
    return [...recallReads(recall, schema), ...(ranker ? rankerReads(ranker, schema) : [])];
  },
  continueTraining: async (...round) => (await import("./continuation.js")).continueFeed(...round),
  compare: async (model, live) => (await import("./gate.js")).compareFeed(model, live),
  verdict: ({ evaluation }) => feedVerdict(evaluation),
  report: feedReport,
  async erase(eraser, state, files) {
    if (state.ranker) {
      const ranker = readRanker(state.ranker.model);
      state.ranker.model = ranker;
      await rankTask.erase(eraser, ranker.state, {});
    }
    const recall = readRecall(state.recall);
    state.recall = recall;
    return recallTask.erase(eraser, recall.state, files);
  },
};
