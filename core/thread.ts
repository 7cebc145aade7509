/** Calls to a function on another thread. The thread's module is named in package.json's `imports`, and calls `answerCalls`. */
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { getPriority, setPriority } from "node:os";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { type ErrorCode, GraphkinError, systemCode } from "./errors.js";

/** Between threads, an error loses its class and its code. */
type Answer<Output> = { id: number } & (
  | { output: Output }
  | { refusal: [code: ErrorCode, problem: string, remedy: string] }
  | { error: unknown; code?: string }
);

/** `module` is named in package.json's `imports`. */
export function startWorker(module: string, data: unknown): Worker {
  return new Worker(createRequire(import.meta.url).resolve(module), {
    workerData: data,
    // The caller's own flags, such as --input-type, may not suit a worker.
    execArgv: [],
    // Node 20's size. Node 24 lets each thread's young generation double, now and then, up to four times that.
    resourceLimits: { maxYoungGenerationSizeMb: 48 },
  });
}

/** It starts with the first call, and again after it has ended. With no call in hand, it keeps no process alive. */
export class Thread<Input, Output = void> {
  private worker?: Worker;
  private lastId = 0;
  private isClosing = false;
  private readonly waiting = new Map<number, { resolve(output: Output): void; reject(error: unknown): void }>();

  /** `setup` is the thread's `workerData.setup`. */
  constructor(
    private readonly module: string,
    private readonly setup?: unknown,
  ) {}

  /** It throws at once where `input` cannot be copied. */
  call(input: Input): Promise<Output> {
    const id = ++this.lastId;
    this.worker ??= this.start();
    this.worker.postMessage({ id, input });
    this.worker.ref();
    return new Promise((resolve, reject) => this.waiting.set(id, { resolve, reject }));
  }

  /** Finishes the calls in hand, or those that take no more than `patience` milliseconds. */
  async close(patience?: number): Promise<void> {
    const { worker } = this;
    if (!worker) return;
    this.isClosing = true;
    worker.ref();
    worker.postMessage(null);
    const timer = patience === undefined ? undefined : setTimeout(() => worker.terminate(), patience);
    await new Promise((resolve) => worker.once("exit", resolve));
    clearTimeout(timer);
  }

  private start(): Worker {
    const { module, setup } = this;
    const worker = startWorker(module, { module, setup });
    let error: unknown = new Error(`The thread ${module} has ended.`);
    worker.on("message", (answer: Answer<Output>) => this.settle(answer));
    worker.on("error", (thrown) => {
      error = thrown;
    });
    worker.on("exit", () => {
      this.worker = undefined;
      this.isClosing = false;
      for (const id of this.waiting.keys()) this.settle({ id, error });
    });
    return worker;
  }

  private settle(answer: Answer<Output>): void {
    const call = this.waiting.get(answer.id);
    this.waiting.delete(answer.id);
    if (this.waiting.size === 0 && !this.isClosing) this.worker?.unref();
    if ("output" in answer) call?.resolve(answer.output);
    else if ("refusal" in answer) call?.reject(new GraphkinError(...answer.refusal));
    else call?.reject(answer.code ? Object.assign(answer.error as Error, { code: answer.code }) : answer.error);
  }
}

/**
 * It does nothing unless this is the thread of `module`. Calls run side by side, and `close` follows the last. The buffers
 * that `moved` names go to the caller with no copy.
 */
export function answerCalls<Input, Output>(
  module: string,
  work: (input: Input) => Promise<Output>,
  close?: () => Promise<unknown>,
  moved?: (output: Output) => ArrayBuffer[],
): void {
  if (workerData?.module !== module) return;
  const inHand = new Set<Promise<void>>();
  const answer = async (id: number, input: Input): Promise<Answer<Output>> => {
    try {
      return { id, output: await work(input) };
    } catch (error) {
      if (error instanceof GraphkinError) return { id, refusal: [error.code, error.problem, error.remedy] };
      return { id, error, code: systemCode(error) };
    }
  };
  parentPort?.on("message", async (call: { id: number; input: Input } | null) => {
    if (!call) {
      await Promise.all(inHand);
      await close?.();
      process.exit();
    }
    const sent = answer(call.id, call.input).then((each) =>
      parentPort?.postMessage(each, "output" in each ? moved?.(each.output) : []),
    );
    inHand.add(sent);
    await sent;
    inHand.delete(sent);
  });
}

/** A writer holds the write lock, so it must not starve. A merger has the same share, or readers would cross ever more runs. */
const NICENESS = 10;

/**
 * Lets readers come before this thread and those that it starts; or on the main thread, before the whole process.
 * Only on Linux is a priority a thread's own.
 */
export function giveWay(): void {
  const isLinux = process.platform === "linux";
  if (!isMainThread && !isLinux) return;
  lower(isMainThread && isLinux ? threads() : [0]);
}

/** Lets the main thread, and those that it starts from now on, come before the runtime's own: V8's, and libuv's for files. */
export function helpersGiveWay(): void {
  if (process.platform === "linux") lower(threads().filter((thread) => thread !== process.pid));
}

const threads = (): number[] => readdirSync("/proc/self/task").map(Number);

function lower(some: readonly number[]): void {
  for (const thread of some) {
    try {
      setPriority(thread, Math.max(NICENESS, getPriority(thread)));
    } catch {
      // It has ended since it was listed.
    }
  }
}
