/** Continuous training: at an interval, continue the live version on new edges, and make the result live if it passes the gate. */

import { Closers } from "../core/closing.js";
import { badInput } from "../core/errors.js";
import { noticeOutage } from "../core/progress.js";
import { pause } from "../core/waiting.js";
import { openGraph } from "../graph-store/graph.js";
import { Registry } from "../training/registry/registry.js";
import { RefusedVersion } from "../training/registry/review.js";
import { readPart } from "../training/registry/saved-format.js";
import { saveVersion } from "./promotion.js";
import { openVersion, taskNamed } from "./tasks.js";
import { readJob, runJob } from "./train.js";
import type { FollowRound, TrainOptions } from "./train-options.js";

export type { FollowRound };

export interface FollowOptions extends TrainOptions {
  store?: string;
}

async function runRound(
  path: string,
  { task, name }: { task: string; name: string },
  { store, seed, models, ...runtime }: FollowOptions,
): Promise<FollowRound> {
  const opened = new Closers();
  const graph = opened.add(await openGraph(store));
  try {
    const { version, passedOver } = await Registry.use(models, async (registry) => {
      await registry.checkTask(name, task);
      const { live, versions } = await registry.summary(name);
      const newest = versions.at(-1);
      const metricsOf = async (): Promise<object> =>
        readPart(taskNamed(task).format, "metrics", await registry.manifest(`${name}@${newest}`));
      // One that is damaged says nothing of what has been tried.
      return { version: live, passedOver: newest === live ? undefined : await metricsOf().catch(() => undefined) };
    });
    if (version === undefined) {
      const first = await runJob(graph, path, { ...runtime, models, seed });
      return { outcome: "promoted", verdict: first.verdict, version: first.version };
    }
    const live = await openVersion(graph, `${name}@${version}`, { ...runtime, models });
    opened.add(live.model);
    const continued = await taskNamed(task).continueTraining?.(live.model, runtime, passedOver);
    const { model: next, comparisons, verdict = "" } = continued ?? {};
    if (!next) return { outcome: "waiting", verdict };
    opened.add(next);
    const report = await taskNamed(task).report(next, `Model ${name}`);
    const candidate = { name, model: next, saved: await next.saved(), report, comparisons, continues: version };
    const saved = await saveVersion(taskNamed(task), candidate, { ...runtime, models });
    return { outcome: "promoted", verdict, version: saved.version };
  } catch (error) {
    if (!(error instanceof RefusedVersion)) throw error;
    return { outcome: "rejected", verdict: error.problem, version: error.saved.version };
  } finally {
    await opened.close();
  }
}

/** Runs until `signal` stops it. It trains the job in full first, if its name has no live version. */
export async function followJob(
  path: string,
  { interval = 600_000, keep = 10, signal, onRound, ...options }: FollowOptions = {},
): Promise<void> {
  const { task, name } = await readJob(path);
  if (!taskNamed(task).continueTraining)
    throw badInput(
      `A ${task} job learns from a list, not from new edges.`,
      "Only a job with `task: recall` or `task: feed` can follow the graph. Run this one again when its list changes.",
    );
  // Refused versions are counted apart, or a run of them would push out those that a rollback needs.
  const made = { promoted: [] as number[], rejected: [] as number[] };
  for (let rounds = 0; !signal?.aborted; rounds++) {
    const due = Date.now() + interval;
    try {
      const round = await runRound(path, { task, name }, options);
      onRound?.(round);
      const isPromoted = round.outcome === "promoted";
      const versions = isPromoted ? made.promoted : made.rejected;
      if (round.version !== undefined && versions.push(round.version) > (isPromoted ? keep : 1)) {
        const oldest = `${name}@${versions.shift()}`;
        // One that is live, or that a scene pins, stays.
        await Registry.use(options.models, (registry) => registry.remove(oldest)).catch(() => {});
      }
    } catch (error) {
      if (rounds === 0) throw error;
      noticeOutage(error, options.progress);
    }
    await pause(Math.max(0, due - Date.now()), signal);
  }
}
