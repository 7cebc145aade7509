import { createRequire } from "node:module";
import { buildAddon } from "../../core/addon.js";
import { GraphkinError } from "../../core/errors.js";

/** The functions of mpi.cc. Every worker makes the same calls in the same order. */
export interface Mpi {
  start(): [rank: number, size: number];
  /** Each worker's length as an i64, and then each one's bytes, padded to a multiple of 8. */
  gather(local: Uint8Array): Buffer;
  /** Adds up the workers' values, in place. */
  sum(values: Float32Array): void;
  /** Fills the bytes with those of rank 0. */
  broadcast(bytes: Uint8Array): void;
  finish(): void;
}

export const INSTALL_MPI = "Install Open MPI and a C++ compiler: on Debian, openmpi-bin, libopenmpi-dev and g++.";

/** The number of workers that `mpirun` started, if it started this process. */
export function launchedWorkers(): number {
  return Number(process.env.OMPI_COMM_WORLD_SIZE ?? process.env.PMI_SIZE ?? 1);
}

/** The addon's path. It links to this machine's MPI, so it is built here, when it is first needed. */
export function buildMpi(): string {
  try {
    return buildAddon("--mpi");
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
