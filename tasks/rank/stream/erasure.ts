/** Takes erased people out of a stream's run: one that is going on, one in a checkpoint, and those in a parameter store. */

import { closing } from "../../../core/closing.js";
import type { Erasures } from "../../../loaders/erasure/erasures.js";
import { RedisConnection } from "../../../storage/redis/connection.js";
import { ParameterSpace } from "../../../storage/redis/parameter-space.js";
import { reviseCheckpoint } from "../../../training/checkpoint.js";
import type { SparseStore } from "../../../training/sparse/contract.js";
import { type MemoryState, MemoryStore } from "../../../training/sparse/memory-store.js";
import { SharedStore } from "../../../training/sparse/shared-store.js";
import { StateEraser } from "../../graph-erasure.js";
import { erasedKeys, eraseFromInputs } from "../erasure.js";
import type { RunPlan } from "./run.js";
import { parsePlan, planText } from "./shared-run.js";

/** Returns whether the run had anyone. */
export async function eraseFromRun(erasures: Erasures, { inputs }: RunPlan, store: SparseStore): Promise<boolean> {
  if (erasures.isEmpty) return false;
  const eraser = new StateEraser(erasures);
  await eraseFromInputs(eraser, inputs);
  return (await store.forget(await erasedKeys(erasures, inputs))) > 0 || eraser.isChanged;
}

/** Returns whether it had anyone. */
export async function eraseFromCheckpoint(
  erasures: Erasures,
  path: string,
  { onlyLooks = false } = {},
): Promise<boolean> {
  let hadAnyone = false;
  await reviseCheckpoint<{ plan: RunPlan; parameters: MemoryState }>(path, async (state) => {
    const store = new MemoryStore(state.plan.stream.sparse, state.parameters);
    hadAnyone = await eraseFromRun(erasures, state.plan, store);
    state.parameters = store.state;
    return hadAnyone && !onlyLooks;
  });
  return hadAnyone;
}

/** Returns the names of the runs that had anyone. */
export async function eraseFromParams(erasures: Erasures, address: string): Promise<string[]> {
  return closing(RedisConnection.connect(address), async (connection) => {
    const changed: string[] = [];
    for (const space of await ParameterSpace.list(connection)) {
      const [text] = await space.tables.get("meta", "plan");
      if (text === undefined) continue;
      const plan = parsePlan(text);
      if (!(await eraseFromRun(erasures, plan, new SharedStore(space, plan.stream.id, plan.stream.sparse)))) continue;
      await space.tables.set("meta", { plan: planText(plan) });
      changed.push(space.name);
    }
    await connection.confirm();
    return changed;
  });
}
