import type { Worker } from "node:worker_threads";
import { GraphkinError } from "../core/errors.js";
import { startWorker } from "../core/thread.js";
import type { GraphView } from "./graph-view.js";
import type { SampledHop, SampleSpec } from "./sample-spec.js";
import type { WorkerReply, WorkerSetup } from "./sampler-worker.js";

/** Samples on a worker thread, in order. The hops are those that the view itself gives. */
export class SamplerThread {
  private readonly worker: Worker;
  private readonly waiting: { resolve(hops: SampledHop[]): void; reject(error: unknown): void }[] = [];
  private readonly exited: Promise<unknown>;
  private failure?: unknown;
  private isClosing = false;

  constructor({ graph, plan, now, cut }: GraphView, cacheBytes: number) {
    const workerData: WorkerSetup = { address: graph.store.address, pin: graph.pin, plan, cacheBytes, now, cut };
    this.worker = startWorker("#sampler-worker", workerData);
    this.exited = new Promise((resolve) => this.worker.once("exit", resolve));
    this.worker.on("message", (reply: WorkerReply) => {
      const waiter = this.waiting.shift();
      if (Array.isArray(reply)) waiter?.resolve(reply);
      else waiter?.reject(new GraphkinError(reply.code, reply.problem, reply.remedy));
      if (this.waiting.length === 0 && !this.isClosing) this.worker.unref();
    });
    // An idle worker does not keep the process alive.
    this.worker.unref();
    this.worker.on("error", (error) => {
      this.failure = error;
      for (const { reject } of this.waiting.splice(0)) reject(error);
    });
  }

  get hasFailed(): boolean {
    return this.failure !== undefined;
  }

  sample({ seeds, hops, randomSeed, before, sharedBefore, hidden, edgeFeatures }: SampleSpec): Promise<SampledHop[]> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      // A view of an array would be posted with the whole of its buffer.
      const copies = { seeds: seeds.slice(), before: typeof before === "object" ? before.slice() : before };
      this.worker.postMessage({ ...copies, hops, randomSeed, sharedBefore, hidden, edgeFeatures });
      this.waiting.push({ resolve, reject });
      this.worker.ref();
    });
  }

  async close(): Promise<void> {
    this.isClosing = true;
    this.worker.ref();
    this.worker.postMessage(null);
    await this.exited;
  }
}
