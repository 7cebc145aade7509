/** A run that workers share on Redis. Its hash `meta` also has `format`, `job` (a hash of its settings), and as JSON `plan`. */

import { option } from "../../../core/controls.js";
import { badInput, checkFormat } from "../../../core/errors.js";
import { RedisConnection } from "../../../storage/redis/connection.js";
import { ParameterSpace } from "../../../storage/redis/parameter-space.js";
import { digest, type Fingerprint } from "../../../training/checkpoint.js";
import { SharedStore } from "../../../training/sparse/shared-store.js";
import { Journal } from "./journal.js";
import type { Run, RunPlan } from "./run.js";
import { newStatistics } from "./statistics.js";

const FORMAT = 1;
const ARRAYS = { $float32: Float32Array, $int32: Int32Array };

/** A plan as JSON. Some features' states are typed arrays, which JSON would turn into objects. */
export const planText = (plan: RunPlan): string =>
  JSON.stringify(plan, (_, value) => {
    const tag = Object.entries(ARRAYS).find(([, kind]) => value instanceof kind)?.[0];
    return tag ? { [tag]: Array.from(value) } : value;
  });

export const parsePlan = (text: string): RunPlan =>
  JSON.parse(text, (_, value) => {
    const found = Object.entries(ARRAYS).find(([tag]) => Array.isArray(value?.[tag]));
    return found ? new found[1](value[found[0]]) : value;
  });

/** `code` is the job's own module. It is not kept on Redis, where anyone who can write could have workers run theirs. */
export async function openSharedRun(
  address: string,
  name: string,
  fingerprint: Fingerprint,
  code?: string,
): Promise<Run> {
  const connection = await RedisConnection.connect(address);
  const space = new ParameterSpace(connection, name);
  const journal = new Journal(space.tables, newStatistics(), true);
  const job = digest(fingerprint);
  const planned = async (): Promise<RunPlan | undefined> => {
    const [format, owner, text] = await space.tables.get("meta", "format", "job", "plan");
    if (text === undefined) return undefined;
    checkFormat(`The parameters of ${name}`, Number(format), FORMAT);
    if (owner !== job)
      throw badInput(
        `${connection.address.name} has the parameters of a run of ${name} with other settings.`,
        "Give the job another name, or the address another ?prefix=.",
      );
    const plan = parsePlan(text);
    return { ...plan, inputs: { ...plan.inputs, code } };
  };
  return {
    journal,
    planned,
    async begin(offered, limits) {
      if (Object.keys(offered.inputs.towers).length > 0)
        throw badInput(
          "Workers cannot share a recall model's embeddings as features.",
          `Drop those features, or ${option("params")}.`,
        );
      const text = planText({ ...offered, inputs: { ...offered.inputs, code: undefined } });
      await space.tables.set("meta", { format: FORMAT, job, id: offered.stream.id, clock: 0, plan: text }, "plan");
      await journal.start();
      const plan = (await planned()) as RunPlan;
      Object.assign(plan.stream.sparse, limits);
      return { plan, store: new SharedStore(space, plan.stream.id, plan.stream.sparse) };
    },
    checkpoint: () => connection.confirm(),
    close: async () => connection.close(),
  };
}
