/** Takes erased people out of a stream's run: one that is going on, one in a checkpoint, and those in a parameter store. */

import { closing } from "../../../core/closing.js";
import type { Erasures } from "../../../loaders/erasure/erasures.js";
import { RedisConnection } from "../../../storage/redis/connection.js";
import { reviseCheckpoint } from "../../../training/checkpoint.js";
import type { SparseStore } from "../../../training/sparse/contract.js";
import { type MemoryState, MemoryStore } from "../../../training/sparse/memory-store.js";
import { paramsKey, RedisStore } from "../../../training/sparse/redis-store.js";
import { StateEraser } from "../../graph-erasure.js";
import { erasedKeys, eraseFromInputs } from "../erasure.js";
import { parsePlan, planText, type RunPlan } from "./journal.js";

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

async function runsOn(connection: RedisConnection): Promise<string[]> {
  const start = paramsKey(connection, "").slice(0, -1);
  const match = `${start.replace(/[*?[\]\\]/g, "\\$&")}*}:meta`;
  const found = await connection.onPrimaries((server) => server.scanStream({ match, count: 10_000 }).toArray());
  return [...new Set<string>(found.flat(2))].map((key) => key.slice(start.length, key.lastIndexOf("}")));
}

/** Returns the names of the runs that had anyone. */
export async function eraseFromParams(erasures: Erasures, address: string): Promise<string[]> {
  return closing(RedisConnection.connect(address), async (connection) => {
    const changed: string[] = [];
    for (const name of await runsOn(connection)) {
      const meta = paramsKey(connection, name, "meta");
      const text = await connection.run((client) => client.hget(meta, "plan"));
      if (text === null) continue;
      const plan = parsePlan(text);
      if (!(await eraseFromRun(erasures, plan, new RedisStore(connection, name, plan.stream.id, plan.stream.sparse))))
        continue;
      await connection.run((client) => client.hset(meta, "plan", planText(plan)));
      changed.push(name);
    }
    await connection.confirm();
    return changed;
  });
}
