/**
 * A checkpoint is one file: the state's arrays as safetensors (see `registry/state-file.ts`), then
 * `{ format, fingerprint, rest }` in V8's serialisation, which keeps NaN and undefined, then that part's length as a
 * little-endian u32.
 */

import { createHash } from "node:crypto";
import { appendFile, open, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { removeDrafts, writeAtomically } from "../core/atomic-file.js";
import { closing } from "../core/closing.js";
import { option } from "../core/controls.js";
import { checkFormat, type ErrorCode, GraphkinError, messageOf, systemCode } from "../core/errors.js";
import { upgradedInputs } from "../features/node-plan-1.js";
import { readState, withPartsReplaced, writeState } from "./registry/state-file.js";

/** Format 1 differs in the state of training loops, for which see checkpoint-1.ts, and in graph models' inputs. */
const FORMAT = 2;
/** Milliseconds between checkpoints, unless the user says otherwise. */
export const CHECKPOINT_INTERVAL = 60_000;

export interface CheckpointOptions {
  /** The directory for checkpoints. By default it lies beside the registry's. */
  checkpoints?: string;
  /** Milliseconds from one checkpoint to the next. */
  checkpointInterval?: number;
  /** Go on from the last checkpoint, if there is one. */
  resume?: boolean;
  /** With `resume`: start afresh where the checkpoint would be refused. */
  orRestart?: boolean;
}

/** The refusal of a checkpoint that is damaged, or of another run. */
export class UnusableCheckpoint extends GraphkinError {
  constructor(code: ErrorCode, path: string, reason: string) {
    super(code, `The checkpoint ${path} ${reason}.`, `Run without ${option("resume")} to start afresh.`);
  }
}

/** What a checkpoint belongs to, as JSON values under names that a message can use: `{ settings, data, graph }`. */
export type Fingerprint = Record<string, unknown>;

export function checkpointDirectory({ checkpoints, models }: CheckpointOptions & { models?: string }): string {
  return (
    checkpoints ?? join(models === undefined || models.includes("://") ? ".graphkin" : dirname(models), "checkpoints")
  );
}

/** Only hashes are stored, since settings can hold passwords. */
export function digest(value: unknown): string {
  const hash = createHash("sha256");
  const text = JSON.stringify(value, (_, part) => {
    if (!ArrayBuffer.isView(part)) return part;
    hash.update(part as Uint8Array);
    return part.byteLength;
  });
  return hash.update(text ?? "").digest("hex");
}

type Digests = Record<string, string>;

async function readTail(path: string): Promise<{ format: number; fingerprint: Digests; rest: unknown }> {
  return closing(open(path), async (file) => {
    const { size } = await file.stat();
    const length = (await file.read(Buffer.alloc(4), 0, 4, Math.max(0, size - 4))).buffer.readUInt32LE();
    if (length + 4 > size) throw new Error("it is cut short");
    return deserialize((await file.read(Buffer.alloc(length), 0, length, size - 4 - length)).buffer);
  });
}

function writeCheckpoint(path: string, fingerprint: Digests, state: unknown): Promise<void> {
  return writeAtomically(path, async (draft) => {
    const rest = await writeState(draft, { state });
    const tail = serialize({ format: FORMAT, fingerprint, rest });
    const length = Buffer.alloc(4);
    length.writeUInt32LE(tail.length);
    await appendFile(draft, Buffer.concat([tail, length]));
  });
}

/** The digest of each part of a checkpoint's fingerprint. */
export const fingerprintOf = async (path: string): Promise<Digests> => (await readTail(path)).fingerprint;

async function stateOf<State>(path: string, format: number, rest: unknown): Promise<State> {
  const saved = await readState(path, rest);
  return ((format === 1 ? withPartsReplaced(saved, upgradedInputs) : saved) as { state: State }).state;
}

/** Rewrites a stream's checkpoint, if `change` says that it has changed the state. Nobody else may be writing it. */
export async function reviseCheckpoint<State>(path: string, change: (state: State) => Promise<boolean>): Promise<void> {
  const { format, fingerprint, rest } = await readTail(path);
  if (format !== 1) checkFormat(`The checkpoint ${path}`, format, FORMAT);
  const state = await stateOf<State>(path, format, rest);
  if (await change(state)) await writeCheckpoint(path, fingerprint, state);
}

/** The last checkpoint of one job. A state is plain objects and lists, with typed arrays and matrices in them. */
export class CheckpointFile<State = unknown> {
  readonly path: string;
  private readonly fingerprint: Digests;

  constructor(directory: string, name: string, fingerprint: Fingerprint) {
    this.path = join(directory, `${name}.checkpoint`);
    this.fingerprint = Object.fromEntries(Object.entries(fingerprint).map(([part, value]) => [part, digest(value)]));
  }

  /** Replaces the last one, whole or not at all. The arrays are not copied: leave them alone until it is done. */
  write(state: State): Promise<void> {
    return writeCheckpoint(this.path, this.fingerprint, state);
  }

  /** Undefined if there is none. One with another fingerprint is refused. */
  async read(fromFormat1 = (state: State): State => state): Promise<State | undefined> {
    await removeDrafts(dirname(this.path), basename(this.path));
    try {
      const { format, fingerprint, rest } = await readTail(this.path);
      if (format !== 1) checkFormat(`The checkpoint ${this.path}`, format, FORMAT);
      const changed = Object.keys(this.fingerprint).filter((part) => fingerprint[part] !== this.fingerprint[part]);
      if (changed.length > 0)
        throw new UnusableCheckpoint(
          "bad-input",
          this.path,
          `is of a run that differs in its ${changed.join(" and ")}`,
        );
      const state = await stateOf<State>(this.path, format, rest);
      return format === 1 ? fromFormat1(state) : state;
    } catch (error) {
      if (systemCode(error) === "ENOENT") return undefined;
      if (error instanceof GraphkinError || (error instanceof Error && "syscall" in error)) throw error;
      throw new UnusableCheckpoint("incompatible", this.path, `is damaged: ${messageOf(error)}`);
    }
  }

  async remove(): Promise<void> {
    await rm(this.path, { force: true });
    await removeDrafts(dirname(this.path), basename(this.path));
  }
}
