import { silent } from "../../core/progress.js";
import { VectorIndex } from "../../gnn/towers/vector-index.js";
import type { Revisable } from "../../training/registry/registry.js";
import type { Task } from "../task.js";
import { vectorsOf } from "./assembly.js";
import { continueRecall } from "./continuation.js";
import { eraseFromRecall } from "./erasure.js";
import type { SavedRecall } from "./format.js";
import { compareRecall } from "./gate.js";
import { recallFormat } from "./migrations.js";
import { RecallModel } from "./model.js";
import { type RecallSettings, recallSettings } from "./options.js";
import { recallReads } from "./reads.js";
import { recallReport } from "./report.js";
import { trainRecall } from "./train.js";
import { recallVerdict } from "./verdict.js";

export const recallTask: Task<RecallModel, SavedRecall> = {
  settings: recallSettings,
  format: recallFormat,
  fit: (graph, settings, options) => trainRecall(graph, { ...(settings as RecallSettings), ...options }),
  load: RecallModel.restore,
  continueTraining: (live, options, passedOver) =>
    continueRecall(live, options, { triedUpTo: passedOver?.trainedUpTo }),
  compare: compareRecall,
  reads: recallReads,
  verdict: ({ evaluation }) => recallVerdict(evaluation),
  report: recallReport,
  async erase(eraser, state, files) {
    const writers: Revisable["writers"] = {};
    for (const name of eraseFromRecall(eraser, state)) {
      const vectors = vectorsOf(state, name);
      // An index that has had an entry removed still holds its vector.
      if (vectors && files[`${name}.usearch`])
        writers[`${name}.usearch`] = (path) => VectorIndex.build(vectors, silent).save(path);
    }
    return writers;
  },
};
