/**
 * One run of a job: who shares it, and how far it has come. Training is deterministic, so a resumed run starts from the
 * top: each stage that had finished returns its remembered result, and the loop that was running takes up its state.
 */

import { badInput, messageOf } from "../core/errors.js";
import { release } from "../core/large-arrays.js";
import { type Progress, silent } from "../core/progress.js";
import { CHECKPOINT_INTERVAL, type CheckpointFile, digest, UnusableCheckpoint } from "./checkpoint.js";
import { SOLO, type Team } from "./distributed/team.js";
import { SHARED_BYTES } from "./registry/shared-arrays.js";

/** Something that a loop changes. Its state is plain data, typed arrays and matrices, and need not be a copy. */
export interface Resumable<State = unknown> {
  save(): State | Promise<State>;
  restore(state: State): void;
}

/** Of the rules by which samples are made. The first, which checkpoints do not record, had no attribute history. */
const EDITION = 2;

export interface RunState {
  edition?: number;
  finished: [stage: string, result: unknown][];
  running?: { stage: string; rounds: number; kept: unknown; parts: unknown[] };
}

export interface Checkpoints {
  file: CheckpointFile<RunState>;
  /** Milliseconds. Without it, a checkpoint that is slow to write is also written less often. */
  interval?: number;
  /** What the file held, to go on from. */
  saved?: RunState;
  progress?: Progress;
}

/** Where jobs leave what they computed from the whole graph, for one another. */
export interface SharedInputs {
  find(key: string): Promise<Uint8Array | undefined>;
  keep(key: string, bytes: Uint8Array): Promise<void>;
}

/** By default, writing checkpoints takes no more than one part in this many of the time. */
const COST = 50;

export class Run {
  /** A resumed run keeps the rules by which it began. */
  readonly edition: number;
  private readonly finished: Map<string, unknown>;
  private running: RunState["running"];
  /** The stage that is under way, and how often each name has been used within it. */
  private scope = { stage: "", uses: new Map<string, number>() };
  private due: number;

  constructor(
    readonly team: Team = SOLO,
    private readonly checkpoints?: Checkpoints,
    private readonly inputs?: SharedInputs,
  ) {
    this.edition = checkpoints?.saved ? (checkpoints.saved.edition ?? 1) : EDITION;
    this.finished = new Map(checkpoints?.saved?.finished);
    this.running = checkpoints?.saved?.running;
    this.due = performance.now() + (checkpoints?.interval ?? CHECKPOINT_INTERVAL);
  }

  /** Work that a resumed run does not do again. Its result is remembered as it is, so leave that unchanged. */
  async stage<T>(name: string, work: () => Promise<T>): Promise<T> {
    if (!this.checkpoints) return work();
    const outer = this.scope;
    outer.uses.set(name, (outer.uses.get(name) ?? 0) + 1);
    const stage = `${outer.stage}${name} ${outer.uses.get(name)}\n`;
    if (this.finished.has(stage)) return this.finished.get(stage) as T;
    this.scope = { stage, uses: new Map() };
    const result = await work().finally(() => {
      this.scope = outer;
    });
    for (const inner of this.finished.keys()) if (inner.startsWith(stage)) this.finished.delete(inner);
    this.finished.set(stage, result);
    await this.writeIfDue();
    return result;
  }

  /** Whether the checkpoint has the result of the next stage of this name. */
  hasFinished(name: string): boolean {
    return this.finished.has(`${this.scope.stage}${name} ${(this.scope.uses.get(name) ?? 0) + 1}\n`);
  }

  /** A stage that the leader does alone. */
  once<T>(name: string, work: () => Promise<T>): Promise<T> {
    return this.stage(name, () => this.team.fromLeader(name, work));
  }

  /**
   * `length` bytes that the workers compute together, unless an earlier job did. They must depend on nothing but `key`, so a
   * checkpoint need not hold them.
   */
  async shared(key: unknown, length: number, compute: () => Promise<Uint8Array>): Promise<Uint8Array> {
    const { inputs, team } = this;
    if (!inputs || length < SHARED_BYTES) return compute();
    const name = digest(key);
    const found = await team.fromLeader("an earlier job's inputs", () => inputs.find(name));
    if (found) return found;
    const bytes = await compute();
    if (!team.isLeader) return bytes;
    await inputs.keep(name, bytes);
    // The stored ones are mapped from their file.
    const stored = await inputs.find(name);
    if (stored) release(bytes);
    return stored ?? bytes;
  }

  /** Refuses to go on unless `value` is the same on every worker, and as it was before the checkpoint. */
  async agree(what: string, value: unknown): Promise<void> {
    const local = digest(value);
    if (new Set(this.team.gather(what, local)).size > 1)
      throw badInput(`The workers differ in ${what}.`, "Give every worker the same command, files and store.");
    if (this.checkpoints && (await this.stage(what, async () => local)) !== local)
      throw new UnusableCheckpoint("bad-input", this.checkpoints.file.path, `is of a run that differs in ${what}`);
  }

  /**
   * The `Trainer`'s loop: a stage that runs rounds, from 1, for as long as they return true. Whatever a round changes is in `parts` or in
   * `kept`, which is also the result. Checkpoints fall between rounds, and a round has no stages within it.
   */
  repeat<Kept>(
    name: string,
    parts: readonly Resumable[],
    start: Kept,
    round: (kept: Kept, number: number) => Promise<boolean> | boolean,
  ): Promise<Kept> {
    return this.stage(name, async () => {
      const { stage } = this.scope;
      let kept = start;
      let rounds = 0;
      if (this.running?.stage === stage) {
        for (const [at, part] of parts.entries()) part.restore(this.running.parts[at]);
        [kept, rounds] = [this.running.kept as Kept, this.running.rounds];
        this.running = undefined;
      }
      // The leader decides, since another kind of processor may round a close call the other way.
      while (this.team.gather(name, await round(kept, ++rounds))[0])
        await this.writeIfDue(async () => ({ stage, rounds, kept, parts: await saveAll(parts) }));
      return kept;
    });
  }

  private async writeIfDue(loop?: () => Promise<RunState["running"]>): Promise<void> {
    const started = performance.now();
    if (!this.checkpoints || !this.team.isLeader || started < this.due) return;
    const { file, interval, progress = silent } = this.checkpoints;
    const state = { edition: this.edition, finished: [...this.finished], running: (await loop?.()) ?? this.running };
    // A full disk is no reason to lose the training that is in memory.
    await file.write(state).catch((error) => progress.notice(`No checkpoint was written: ${messageOf(error)}.`));
    const now = performance.now();
    this.due = now + (interval ?? Math.max(CHECKPOINT_INTERVAL, COST * (now - started)));
  }
}

const saveAll = (parts: readonly Resumable[]): Promise<unknown[]> => Promise.all(parts.map((part) => part.save()));

/** Several parts as one. */
export function joined(...parts: Resumable[]): Resumable<unknown[]> {
  return { save: () => saveAll(parts), restore: (states) => parts.map((part, at) => part.restore(states[at])) };
}

/** Some fields of an object, which hold plain data. */
export function fieldsOf<Owner extends object>(owner: Owner, ...names: (keyof Owner)[]): Resumable<Partial<Owner>> {
  return {
    save: () => Object.fromEntries(names.map((name) => [name, owner[name]])) as Partial<Owner>,
    restore: (state) => Object.assign(owner, state),
  };
}
