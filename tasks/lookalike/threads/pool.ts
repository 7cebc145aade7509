/**
 * On a small graph, a campaign is thousands of operations that are each too small to share among cores. So there the cores take
 * a campaign each. A campaign's result does not depend on its thread.
 */

import { sum } from "../../../core/arrays.js";
import { memoryBudget, RESERVED_BYTES } from "../../../core/memory.js";
import type { Progress } from "../../../core/progress.js";
import { startWorker } from "../../../core/thread.js";
import type { Graph } from "../../../graph-store/graph.js";
import { defaultThreads } from "../../../tensor/device.js";
import type { RunOptions } from "../../resuming.js";
import { failureOf } from "./campaign.js";
import type { Ending, Report, Setup } from "./thread.js";

/** Each thread prepares the graph for itself, which past this many nodes and edges costs more than it saves. */
const MAX_GRAPH = 2_000_000;
const CAMPAIGNS_A_THREAD = 4;

/** How many threads to run campaigns on, this one among them. */
export function threadsFor({ counts }: Graph, campaigns: number, { device, threads, team }: RunOptions): number {
  const size = sum([counts.nodes, counts.edges].flatMap(Object.values));
  if (size > MAX_GRAPH || device === "gpu" || device === "cuda" || (team?.size ?? 1) > 1) return 1;
  const affordable = memoryBudget() / (2 * RESERVED_BYTES);
  return Math.max(1, Math.floor(Math.min(threads ?? defaultThreads(), campaigns / CAMPAIGNS_A_THREAD, affordable)));
}

export class CampaignThreads {
  /** By campaign, those that have not been taken yet. */
  private readonly endings = new Map<number, Ending>();
  private readonly exits: Promise<unknown>[];
  private crash: unknown;

  constructor(
    count: number,
    private readonly setup: Setup,
    private readonly progress: Progress,
  ) {
    this.exits = Array.from({ length: count }, () => {
      const worker = startWorker("#campaign-thread", setup);
      worker.on("message", (report: Report) => {
        if ("notice" in report) progress.notice(report.notice);
        else if ("curve" in report) progress.learned?.(report.curve, report.point);
        else this.endings.set(report.at, report.ending);
      });
      worker.on("error", (error) => {
        this.crash = error;
      });
      return new Promise((resolve) => worker.once("exit", resolve));
    });
  }

  /** The campaigns that have ended since the last call. */
  take(): [at: number, Ending][] {
    const ended = [...this.endings];
    this.endings.clear();
    return ended;
  }

  /** Lets each thread finish the campaign that it has. */
  async close(): Promise<void> {
    this.setup.claims.fill(1);
    await Promise.all(this.exits);
  }

  /** The ending of a campaign whose thread died. */
  get lost(): Ending {
    return { failure: failureOf(this.crash ?? new Error("Its thread ended early."), this.progress) };
  }
}
