/**
 * Sparse parameters that workers share. NAME is the model's, and a key's shard S is set by its bits.
 *
 *     PREFIX:params:{NAME}:meta         a hash: `clock`, `id` (the run's), and what `tasks/rank/stream/shared-journal.ts` keeps
 *     PREFIX:params:{NAME/S}            a hash: for each key's 8 bytes, its entry; see `push-script.ts`
 *     PREFIX:params:{NAME/S}:removed    the exported keys that have been erased since
 *     PREFIX:params:{NAME/S}:WORKER     the number of that worker's last push, so that a repeat does nothing
 */
import { randomUUID } from "node:crypto";
import { GraphkinError } from "../../core/errors.js";
import type { RedisConnection } from "../../storage/redis/connection.js";
import {
  type Changes,
  emptyRows,
  type Gradients,
  isSound,
  type SparsePlan,
  type SparseRows,
  type SparseStore,
} from "./contract.js";
import { CELL, CLICKS, decay, decayRate, SEEN, SHOWS, tickOf } from "./entry.js";
import { STEPS } from "./optimizers.js";
import { changesScript, pushScript } from "./push-script.js";

const SHARDS = 16;
const FORGET_BATCH = 4096;
/** What Redis spends on a field of a hash besides its value. */
const FIELD_BYTES = 64;

export const paramsKey = ({ address }: RedisConnection, tag: string, ...rest: string[]): string =>
  [address.prefix, "params", `{${tag}}`, ...rest].join(":");

const bytesOf = (keys: Int32Array, key: number): Buffer => Buffer.from(keys.buffer, keys.byteOffset + 8 * key, 8);
const wordsOf = (parts: Buffer[]): Int32Array => new Int32Array(new Uint8Array(Buffer.concat(parts)).buffer);

function byShard(keys: Int32Array): [shard: number, keys: number[]][] {
  const shards = Array.from({ length: SHARDS }, (): number[] => []);
  for (let key = 0; 2 * key < keys.length; key++) shards[keys[2 * key + 1] & (SHARDS - 1)].push(key);
  return [...shards.entries()].filter(([, members]) => members.length > 0);
}

export class RedisStore implements SparseStore {
  private readonly worker = randomUUID();
  private readonly scripts: Record<"push" | "changes", string>;
  private pushes = 0;

  /** `id` is that of the run whose parameters it expects. */
  constructor(
    private readonly connection: RedisConnection,
    private readonly name: string,
    private readonly id: string,
    private readonly plan: SparsePlan,
  ) {
    this.scripts = { push: pushScript(plan), changes: changesScript(plan) };
  }

  async pull(keys: Int32Array): Promise<SparseRows> {
    const shards = byShard(keys);
    const [clock, ...values] = await Promise.all([
      this.clock(),
      ...shards.map(([shard, members]) =>
        this.connection.run((client) =>
          client.hmgetBuffer(this.shard(shard), members.map((key) => bytesOf(keys, key)) as never),
        ),
      ),
    ]);
    const rows = emptyRows(keys, this.plan);
    for (const [at, [, members]] of shards.entries())
      for (const [place, value] of values[at].entries()) if (value) this.decode(value, clock, rows, members[place]);
    return rows;
  }

  async push(pulled: SparseRows, gradients: Gradients): Promise<boolean> {
    if (!isSound(gradients)) return false;
    const { plan, connection } = this;
    const { width } = plan;
    const { keys } = pulled;
    const number = ++this.pushes;
    const firstDense = keys.length / 2 - gradients.dense;
    const clock = await connection.run((client) =>
      client.hincrby(paramsKey(connection, this.name, "meta"), "clock", gradients.samples),
    );
    // As if every embedding had its full width.
    const most = Math.floor(
      plan.memory / SHARDS / (FIELD_BYTES + 4 * (CELL + (1 + width) * STEPS[plan.optimizer].cellWords)),
    );
    const pushes = byShard(keys).map(([shard, members]) => {
      const floats = new Float32Array(members.length * (7 + 2 * width));
      const words = new Int32Array(floats.buffer);
      let at = 0;
      for (const key of members) {
        words[at++] = keys[2 * key];
        words[at++] = keys[2 * key + 1];
        floats[at++] = key >= firstDense ? -1 : (pulled.widths[key] ?? 0);
        floats[at++] = gradients.shows[key];
        floats[at++] = gradients.clicks[key];
        floats[at++] = gradients.weights[key];
        floats[at++] = pulled.weights[key];
        for (
          let cell = key * width, end = cell + (key >= firstDense ? width : pulled.widths[key]);
          cell < end;
          cell++
        ) {
          floats[at++] = gradients.vectors[cell];
          floats[at++] = pulled.vectors[cell];
        }
      }
      const names = [this.shard(shard), this.shard(shard, "removed"), this.shard(shard, this.worker)];
      const values = [tickOf(clock), number, most, Buffer.from(floats.buffer, 0, 4 * at)];
      return connection.run((client) => client.eval(this.scripts.push, names.length, ...names, ...values));
    });
    await Promise.all(pushes);
    return true;
  }

  /** Nothing here is tried again, since a page whose reply is lost has forgotten its changes. After a failure, ask for everything. */
  async takeChanges(everything: boolean): Promise<Changes> {
    const clock = await this.clock();
    const client = await this.connection.run(async (primary) => primary);
    const keys: Buffer[] = [];
    const values: Buffer[] = [];
    const removed: Buffer[] = [];
    for (let shard = 0; shard < SHARDS; shard++) {
      const names = [this.shard(shard), this.shard(shard, "removed")];
      let cursor = "0";
      do {
        const args = [this.scripts.changes, 2, ...names, tickOf(clock), cursor, Number(everything)];
        const [next, found] = (await client.callBuffer("eval", args)) as [Buffer, Buffer[]];
        cursor = next.toString();
        for (const [at, bytes] of found.entries()) (at % 2 === 0 ? keys : values).push(bytes);
      } while (cursor !== "0");
      const gone = await client.getdelBuffer(names[1]);
      if (gone && !everything) removed.push(gone);
    }
    const rows = emptyRows(wordsOf(keys), this.plan);
    for (const [key, value] of values.entries()) this.decode(value, clock, rows, key);
    return { clock, rows, removed: wordsOf(removed) };
  }

  async forget(keys: Int32Array): Promise<number> {
    let found = 0;
    for (const [shard, members] of byShard(keys)) {
      for (let first = 0; first < members.length; first += FORGET_BATCH) {
        const fields = members.slice(first, first + FORGET_BATCH).map((key) => bytesOf(keys, key));
        found += await this.connection.run((client) => client.hdel(this.shard(shard), ...fields));
      }
    }
    return found;
  }

  private async clock(): Promise<number> {
    const { connection, name } = this;
    const [clock, id] = await connection.run((client) =>
      client.hmget(paramsKey(connection, name, "meta"), "clock", "id"),
    );
    if (id === this.id) return Number(clock);
    throw new GraphkinError(
      "unavailable",
      `${connection.address.name} no longer has the parameters of this run of ${name}.`,
      "Start the job again, and give Redis persistence.",
    );
  }

  private decode(value: Buffer, clock: number, rows: SparseRows, key: number): void {
    const { plan } = this;
    const cell = 4 * STEPS[plan.optimizer].cellWords;
    rows.weights[key] = value.readFloatLE(4 * CELL);
    if (plan.readsCounts) {
      const keep = decay(decayRate(plan) * Math.max(0, tickOf(clock) - value.readInt32LE(4 * SEEN)));
      rows.shows[key] = keep * value.readFloatLE(4 * SHOWS);
      rows.clicks[key] = keep * value.readFloatLE(4 * CLICKS);
    }
    for (let at = 4 * CELL + cell; at < value.length; at += cell)
      rows.vectors[key * plan.width + rows.widths[key]++] = value.readFloatLE(at);
  }

  private shard(shard: number, ...rest: string[]): string {
    return paramsKey(this.connection, `${this.name}/${shard}`, ...rest);
  }
}
