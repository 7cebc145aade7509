/** The memory budget: how much private memory a process may hold, and how its uses divide that. It never changes a result. */
import { totalmem } from "node:os";
import { badInput } from "./errors.js";
import { parseSize, SIZE } from "./sizes.js";

const MIB = 2 ** 20;

/** Of the machine or its container. The rest is for the page cache, through which the store and scratch files are read. */
const DEFAULT_SHARE = 0.75;
/** For what does not grow with the data: the runtime, its threads and the batches under way. */
export const RESERVED_BYTES = 512 * MIB;

/** Of those, what is outside the heap and its buffers: code, stacks, and what `malloc` keeps. */
const UNSEEN_BYTES = 256 * MIB;

const USES = {
  /** `largeArray`, beyond which it maps scratch files. */
  arrays: { share: 0.5, least: 0, most: Number.POSITIVE_INFINITY },
  /** Neighbours and input rows, beyond which they are read again. */
  caches: { share: 0.2, least: 0, most: 2048 * MIB },
  /** Buffers that tensors have left, beyond which they are freed. A step that finds too few pays for fresh pages. */
  tensors: { share: 0.125, least: 32 * MIB, most: 192 * MIB },
  /** DuckDB, beyond which it sorts and joins on disk. */
  tables: { share: 0.3, least: 200 * MIB, most: 900e6 },
};

export const MACHINE_BYTES = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);

/** What the job may hold on this machine. The environment carries it, so that it reaches threads and child processes. */
function machineBudget(): number {
  const given = process.env.GRAPHKIN_MEMORY?.trim();
  if (!given) return DEFAULT_SHARE * MACHINE_BYTES;
  if (!SIZE.test(given)) throw badInput(`GRAPHKIN_MEMORY is ${given}.`, "Give a size such as 512MB or 4GB.");
  return parseSize(given);
}

/** The environment of each of `count` processes that divide this machine's budget. */
export const sharedBy = (count: number): Record<string, string> => ({ GRAPHKIN_LOCAL_WORKERS: String(count) });

/** How many of the job's processes are on this machine. */
export function localWorkers(): number {
  const { OMPI_COMM_WORLD_LOCAL_SIZE, MPI_LOCALNRANKS, GRAPHKIN_LOCAL_WORKERS } = process.env;
  return Number(OMPI_COMM_WORLD_LOCAL_SIZE ?? MPI_LOCALNRANKS ?? GRAPHKIN_LOCAL_WORKERS ?? 1);
}

/** In bytes, for this process. */
export const memoryBudget = (): number => machineBudget() / localWorkers();

export function memoryFor(use: keyof typeof USES): number {
  const budget = memoryBudget();
  const { share, least, most } = USES[use];
  return Math.floor(Math.max(least, Math.min(most, share * Math.max(budget - RESERVED_BYTES, budget / 4))));
}

/** The part of the arrays' share that this thread's heap and small buffers leave, where they have outgrown the rest of the budget. */
export function roomForArrays(): number {
  const { heapTotal, arrayBuffers } = process.memoryUsage();
  const share = memoryFor("arrays");
  const others = heapTotal + arrayBuffers;
  return Math.max(0, Math.min(share, Math.max(memoryBudget(), RESERVED_BYTES + share) - UNSEEN_BYTES - others));
}
