import { createRequire } from "node:module";
import { buildAddon } from "../../core/addon.js";
import { GraphkinError } from "../../core/errors.js";

/** The functions of mpi.cc. Every worker makes the same calls in the same order. */
export interface Mpi {
  /** Gives this worker's rank, and the number of workers. */
  start(): [rankAndSize: Int32Array];
  /** Begins a gather of these bytes, and says without waiting whether every worker has begun it. */
  offer(local: Uint8Array): boolean;
  /** Every worker's bytes, packed. */
  gather(local: Uint8Array): Buffer;
  /** Takes the packed bytes for each worker, and gives those from each. */
  deal(packed: Uint8Array): Buffer;
  /** Adds up the workers' values, in place. */
  sum(values: Float32Array): void;
  /** Fills the bytes with those of one worker. */
  broadcast(bytes: Uint8Array, from: number): void;
  finish(): void;
}

/** Each part's length as an i64, and then each one's bytes, padded to a multiple of 8. */
export function pack(parts: readonly Uint8Array[]): Buffer {
  const lengths = new Uint8Array(BigInt64Array.from(parts, ({ length }) => BigInt(length)).buffer);
  return Buffer.concat([lengths, ...parts.flatMap((part) => [part, new Uint8Array(-part.length & 7)])]);
}

export function unpack(packed: Buffer, count: number): Buffer[] {
  let start = 8 * count;
  return Array.from({ length: count }, (_, at) => {
    const length = Number(packed.readBigInt64LE(8 * at));
    const part = packed.subarray(start, start + length);
    start += 8 * Math.ceil(length / 8);
    return part;
  });
}

export const INSTALL_MPI = "Install Open MPI and a C++ compiler: on Debian, openmpi-bin, libopenmpi-dev and g++.";

/** The number of workers that `mpirun` started, if it started this process. */
export function launchedWorkers(): number {
  return Number(process.env.OMPI_COMM_WORLD_SIZE ?? process.env.PMI_SIZE ?? 1);
}

/** The addon's path. It links to this machine's MPI, so it is built here, when it is first needed. */
export function buildMpi(): string {
  try {
    // The workers that this process starts inherit the path, and so need not check the build again.
    process.env.GRAPHKIN_MPI_ADDON ??= buildAddon("--mpi");
    return process.env.GRAPHKIN_MPI_ADDON;
  } catch (error) {
    throw new GraphkinError(
      "unavailable",
      String((error as { stderr?: Buffer }).stderr ?? error).trim(),
      `\n${INSTALL_MPI}`,
    );
  }
}

export function loadMpi(): Mpi {
  // Containers forbid the system call behind this shortcut, and Open MPI then complains of every message.
  process.env.OMPI_MCA_btl_vader_single_copy_mechanism ??= "none";
  return createRequire(import.meta.url)(buildMpi());
}
