import { type ErrorCode, GraphkinError, messageOf } from "../../core/errors.js";
import { poll } from "../../core/waiting.js";
import { loadMpi, type Mpi, pack, unpack } from "./mpi.js";
import { markMatrices, Packer, restoreMatrices, Unpacker } from "./parcel.js";
import type { Rows, Span, Workers } from "./workers.js";

/** One worker's rows of `count`, from `start` up to `end`. */
export interface Shard extends Span {
  count: number;
}

interface Message {
  topic: string;
  value?: unknown;
  failure?: { code: ErrorCode; problem: string; remedy: string };
}

/**
 * The processes that run one job in step. All of them run the same code, and make the same calls here in the same order.
 * Each call starts with one kind of exchange, which a worker that has failed can answer with its error. So an error, or
 * a worker that is out of step, ends the job for all, and nobody is left waiting. A team of one exchanges nothing.
 */
export class Team implements Workers {
  /** Errors that every worker has been told of. */
  private readonly told = new WeakSet<object>();

  constructor(
    private mpi?: Mpi,
    private readonly place = { rank: 0, size: 1 },
  ) {}

  /** Joins the processes that `mpirun` started. A process can do so once, and must then `leave`. */
  static join(): Team {
    const mpi = loadMpi();
    const [[rank, size]] = mpi.start();
    return new Team(mpi, { rank, size });
  }

  leave(): void {
    this.mpi?.finish();
    this.mpi = undefined;
  }

  get size(): number {
    return this.mpi ? this.place.size : 1;
  }

  get rank(): number {
    return this.mpi ? this.place.rank : 0;
  }

  /** The one that writes files and speaks to the user. */
  get isLeader(): boolean {
    return this.place.rank === 0;
  }

  /** It is empty for some workers where there are fewer rows than workers. */
  shard(count: number, of = this.rank): Shard {
    const edge = (rank: number): number => Math.floor((rank * count) / this.size);
    return { start: edge(of), end: edge(of + 1), count };
  }

  /** Every worker's value, by rank. Class instances arrive as plain objects. */
  gather<T>(topic: string, value: T): T[] {
    return this.exchange({ topic, value }) as T[];
  }

  /** As `gather`, for workers that may be far apart: timers go on while it waits, and so leases are renewed. */
  async meet<T>(topic: string, value: T): Promise<T[]> {
    return (await this.exchangeLater({ topic, value })) as T[];
  }

  /** Gives each worker, by rank, its own bytes. Returns those that each had for this one. */
  async deal(topic: string, parts: readonly Uint8Array[]): Promise<Uint8Array[]> {
    await this.exchangeLater({ topic });
    return this.mpi ? unpack(this.mpi.deal(pack(parts)), this.size) : [...parts];
  }

  /** Adds up the workers' values, in place. Each gets the same bits. If each has filled only its shard, this joins them. */
  sum(topic: string, values: Float32Array): void {
    this.exchange({ topic: `${topic} (${values.length})` });
    this.mpi?.sum(values);
  }

  /** The sum of the workers' values, added in the order of their ranks. */
  total(topic: string, values: Float64Array): Float64Array {
    return this.gather(topic, values).reduce((sums, each) => sums.map((sum, at) => sum + each[at]));
  }

  /** `values` has `rows` rows, and each worker has written its shard of them. Afterwards each has them all. */
  joinShards(topic: string, { values, rows }: Rows): void {
    const spans = Array.from({ length: this.size }, (_, rank) => this.shard(rows, rank));
    this.share(topic, values, rows, spans);
  }

  async fill(topic: string, output: Rows, write: (start: number, end: number) => Promise<void>): Promise<void> {
    const { start, end } = this.shard(output.rows);
    await write(start, end);
    this.joinShards(topic, output);
  }

  share(
    topic: string,
    { buffer, byteOffset, byteLength }: ArrayBufferView,
    rows: number,
    spans: readonly Span[],
  ): void {
    this.exchange({ topic: `${topic} (${byteLength})` });
    const rowBytes = byteLength / rows;
    for (const [from, { start, end }] of spans.entries())
      if (end > start)
        this.mpi?.broadcast(new Uint8Array(buffer, byteOffset + start * rowBytes, (end - start) * rowBytes), from);
  }

  /** Each item with the result of `work` on it, in order. The workers take turns at the items, and all get every result. `topic` tells one item from another. */
  async *map<Item, Result>(
    topic: (item: Item) => string,
    items: Iterable<Item> | AsyncIterable<Item>,
    work: (item: Item) => Promise<Result>,
  ): AsyncGenerator<[Item, Result]> {
    let turn: Item[] = [];
    const finishTurn = async (): Promise<[Item, Result][]> => {
      const { rank } = this.place;
      const results = this.gather(turn.map(topic).join(", "), rank < turn.length ? await work(turn[rank]) : undefined);
      return turn.map((item, at) => [item, results[at] as Result]);
    };
    for await (const item of items) {
      if (turn.push(item) < this.size) continue;
      yield* await finishTurn();
      turn = [];
    }
    if (turn.length > 0) yield* await finishTurn();
  }

  /** The leader does `work` alone, as a team of one, and all get the result: plain data, typed arrays and matrices. */
  async fromLeader<T>(topic: string, work: () => Promise<T> | T): Promise<T> {
    const { mpi } = this;
    if (!mpi) return work();
    let result: T | undefined;
    if (this.isLeader) {
      this.mpi = undefined;
      try {
        result = await work();
      } finally {
        this.mpi = mpi;
      }
    }
    const [marked] = this.gather(topic, markMatrices(result));
    return (this.isLeader ? result : restoreMatrices(marked)) as T;
  }

  /** Runs `work`, which then has succeeded on every worker or fails on every one. */
  async together<T>(work: () => Promise<T>): Promise<T> {
    if (!this.mpi) return work();
    try {
      const result = await work();
      await this.exchangeLater({ topic: "the end" });
      return result;
    } catch (error) {
      if (error instanceof Error && this.told.has(error)) throw error;
      const { code, problem, remedy } =
        error instanceof GraphkinError ? error : { code: "failed" as const, problem: messageOf(error), remedy: "" };
      await this.exchangeLater({ topic: "a failure", failure: { code, problem, remedy } }, error);
      throw error;
    }
  }

  private async exchangeLater(message: Message, ownError?: unknown): Promise<unknown[]> {
    const { mpi } = this;
    if (!mpi) return [message.value];
    const own = new Packer(message);
    await poll(() => mpi.offer(own.bytes), 1);
    return this.exchange(message, ownError, own);
  }

  private exchange(message: Message, ownError?: unknown, offered?: Packer): unknown[] {
    const { mpi } = this;
    if (!mpi) return [message.value];
    const own = offered ?? new Packer(message);
    const parcels = unpack(mpi.gather(own.bytes), this.size).map((bytes, rank) =>
      rank === this.rank ? { value: message, arrays: own.arrays } : new Unpacker(bytes),
    );
    const messages = parcels.map(({ value }) => value as Message);
    const problem = this.problemIn(messages);
    if (!problem) {
      // A worker that has no room for the arrays says so here.
      if (parcels.some(({ arrays }) => arrays.length > 0)) this.exchange({ topic: message.topic });
      for (const [from, { arrays }] of parcels.entries())
        for (const { buffer, byteOffset, byteLength } of arrays)
          mpi.broadcast(new Uint8Array(buffer, byteOffset, byteLength), from);
      return messages.map(({ value }) => value);
    }
    const error = this.isLeader && ownError instanceof Error ? ownError : problem;
    this.told.add(error);
    throw error;
  }

  private problemIn(messages: Message[]): GraphkinError | undefined {
    for (const [rank, { failure }] of messages.entries())
      if (failure) return new GraphkinError(failure.code, `Worker ${rank}: ${failure.problem}`, failure.remedy);
    const other = messages.findIndex(({ topic }) => topic !== messages[0].topic);
    if (other < 0) return undefined;
    return new GraphkinError(
      "failed",
      `Worker ${other} is at ${messages[other].topic}, and worker 0 at ${messages[0].topic}.`,
      "Give every worker the same command, files and store.",
    );
  }
}

export const SOLO = new Team();
