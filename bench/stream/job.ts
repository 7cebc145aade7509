import { type ChildProcess, spawn } from "node:child_process";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { openAnyGraph } from "../../graph-store/graph.js";
import type { RankModel } from "../../tasks/rank/model.js";
import { loadModel } from "../../tasks/tasks.js";
import { auc } from "../../training/metrics.js";
import { COMMAND } from "../places.js";
import { type Click, messageOf } from "./click-log.js";

export const aucOf = (scores: readonly number[], clicks: readonly Click[]): number =>
  auc(
    scores.filter((_, at) => clicks[at].label === 1),
    scores.filter((_, at) => clicks[at].label === 0),
  );

/** A streaming job named `ctr`, in a directory of its own. */
export class StreamJob {
  readonly models: string;
  /** Its command. */
  readonly args: string[];

  private constructor(readonly directory: string) {
    this.models = join(directory, "models");
    this.args = ["train", join(directory, "job.yaml"), "--models", this.models, "--store", join(directory, "store")];
  }

  static async write(parent: string, settings: object): Promise<StreamJob> {
    const job = new StreamJob(await mkdtemp(join(parent, "job-")));
    await writeFile(job.args[1], JSON.stringify({ task: "rank", name: "ctr", stream: true, ...settings }));
    return job;
  }

  start(...more: string[]): ChildProcess {
    return spawn(process.execPath, [COMMAND, "--json", ...this.args, ...more], {
      stdio: ["ignore", "pipe", "inherit"],
    });
  }

  /** The live version's. */
  async scores(clicks: readonly Click[]): Promise<number[]> {
    const graph = await openAnyGraph(join(this.directory, "store"));
    const model = (await loadModel(graph, "ctr", { models: this.models })) as RankModel;
    const { scores } = await model.predict({ rows: clicks.map(messageOf) });
    await model.close().then(() => graph.close());
    return scores;
  }
}
