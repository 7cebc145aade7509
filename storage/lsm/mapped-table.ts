/** A table as native code reads it, in place; see storage/native/table.h. */
import { requireAddon } from "../../core/addon.js";
import { damagedStore } from "../../core/errors.js";
import type { Run } from "./run-file.js";

/** An ordered table's runs; then for each log, the newest first: its bytes, where they end, and the table's index of them. */
export type MappedTable = readonly [runs: object, ...tails: (Buffer | number | Uint32Array)[]];

/** Runs `read`, which must not wait, on the tables as they are at one moment. */
export type InPlace = <T>(read: (tableOf: (name: string) => MappedTable) => T) => T;

const addon = requireAddon<{ openRuns(runs: (Buffer | number)[][]): object | undefined }>();

export const canReadInPlace = addon !== undefined;

/** It maps every file. */
export function openRuns(directory: string, runs: readonly Run[]): object {
  const opened = addon?.openRuns(
    runs.map(({ files }) =>
      files.flatMap((file) => [file.mapped(), file.info.firstHome, file.info.lastHome, file.info.count]),
    ),
  );
  if (opened) return opened;
  throw damagedStore(directory, "its manifest does not match its files");
}
