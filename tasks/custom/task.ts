import { closingOnFailure } from "../../core/closing.js";
import { badInput } from "../../core/errors.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { html, page, table } from "../../training/html.js";
import { Trainer } from "../../training/trainer.js";
import { exportsOf } from "../../training/user-code.js";
import { eraseFromGraph } from "../graph-erasure.js";
import { readsOfDataset } from "../graph-reads.js";
import type { Task } from "../task.js";
import { CustomModel, type CustomSettings, customFormat, customSettings, type SavedCustom } from "./model.js";

async function fit(graph: Graph, settings: object, options: RuntimeOptions): Promise<CustomModel> {
  if ((options.run?.team.size ?? 1) > 1)
    throw badInput("A custom model's loop is its own, so workers cannot share it.", "Run the job with one worker.");
  return closingOnFailure(CustomModel.create(graph, { ...(settings as CustomSettings), ...options }), async (model) => {
    const { train } = exportsOf(model.code);
    if (typeof train !== "function")
      throw badInput("The module exports no function `train`.", "See docs/training-api.md for its form.");
    model.keep(await train(model, new Trainer(options)));
    return model;
  });
}

function verdict({ evaluation: { learning, epoch } }: Pick<CustomModel, "evaluation">): string {
  const point = learning.find(({ round }) => round === epoch);
  if (!point) return "Its training reported no loss.";
  const validation = point.heldBack === undefined ? "" : `, and its validation score ${point.heldBack.toPrecision(3)}`;
  return `After ${epoch} epochs its loss is ${point.loss.toPrecision(3)}${validation}.`;
}

function report(model: CustomModel, title: string): string {
  const rows = model.evaluation.learning.map(({ round, loss, heldBack }) => [
    round,
    loss.toPrecision(4),
    heldBack?.toPrecision(4),
  ]);
  return page(title, html`<p>${verdict(model)}</p>${table(["Epoch", "Loss", "Validation score"], rows)}`);
}

export const customTask: Task<CustomModel, SavedCustom> = {
  settings: customSettings,
  format: customFormat,
  fit,
  load: CustomModel.restore,
  // Only the module knows its rows, its measure and its baseline.
  async compare(model, live) {
    const { compare } = exportsOf(model.code);
    return typeof compare === "function" ? compare(model, live) : [];
  },
  reads: ({ state }, schema) => readsOfDataset(schema, state.graph, true),
  verdict,
  report,
  erase: async (eraser, { graph }) => void eraseFromGraph(eraser, graph),
};
