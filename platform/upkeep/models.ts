/** Erasure in a registry. */

import type { Erasures } from "../../loaders/erasure/erasures.js";
import { redactJson, redactPage } from "../../loaders/erasure/quotations.js";
import { forgetMembers } from "../../loaders/people/export-record.js";
import { StateEraser } from "../../tasks/graph-erasure.js";
import { taskNamed } from "../../tasks/tasks.js";
import { type LoadedModel, Registry, type Revisable } from "../../training/registry/registry.js";
import { readSaved } from "../../training/registry/saved-format.js";
import type { Pass } from "./pass.js";

async function revised(erasures: Erasures, version: LoadedModel & Revisable): Promise<Revisable | undefined> {
  const task = taskNamed(version.task);
  const saved = readSaved(task.format, version);
  const eraser = new StateEraser(erasures);
  const writers = await task.erase(eraser, saved.state, saved.files);
  const metrics = redactJson(erasures, saved.metrics);
  const report = redactPage(erasures, version.report);
  const isSame = report === version.report && JSON.stringify(metrics) === JSON.stringify(saved.metrics);
  return eraser.isChanged || !isSame ? { ...saved, metrics, report, writers } : undefined;
}

export function eraseFromModels(pass: Pass, models: string): Promise<void> {
  const { erasures } = pass;
  return Registry.use(models, async (registry) => {
    await registry.sweep();
    for (const { name, versions } of await registry.list()) {
      for (const reference of versions.map((version) => `${name}@${version}`)) {
        const created = (await registry.manifest(reference).catch(() => undefined))?.created;
        await pass.visit(
          `model ${reference}`,
          created ?? "unread",
          async () => (await registry.revise(reference, (version) => revised(erasures, version))) && "rewritten",
        );
      }
    }
    // The versions have new arrays by now, so this removes those that they had.
    await pass.visit(
      "the arrays that models share",
      undefined,
      async () => (await registry.shared.sweep(erasures.time)) && "removed",
    );
    await pass.visit("the records of exported audiences", undefined, async () => {
      const count = await forgetMembers(models, (prints, type) => erasures.hasMember(type, prints));
      return count > 0 && "rewritten";
    });
  });
}
