/**
 * Sparse parameters that workers share. A worker reads some entries into a `MemoryStore`, which does the work, and writes
 * back what changed by compare-and-set. Where another worker came first, it does the work again on the newer entries.
 *
 * A key's value is as `MemoryStore.entries` has it. The hash `meta` has `clock` and `id`.
 */
import { batches, concatenate } from "../../core/arrays.js";
import { GraphkinError } from "../../core/errors.js";
import type { ParameterSpace } from "../../storage/redis/parameter-space.js";
import type { Row, RowChange, RowShard } from "../../storage/redis/row-shard.js";
import {
  type Changes,
  emptyRows,
  type Gradients,
  isSound,
  type SparsePlan,
  type SparseRows,
  type SparseStore,
} from "./contract.js";
import { compensated } from "./delay.js";
import { CELL, SEEN, TICK } from "./entry.js";
import { EVICTED, MemoryStore } from "./memory-store.js";
import { STEPS } from "./optimizers.js";

/** What Redis spends on a field of a hash besides its value. */
const FIELD_BYTES = 64;
/** Eviction compares at least so many keys, so that a frequent one is not the worst of a few. */
const FEWEST_DRAWN = 256;
const FORGET_BATCH = 4096;

/** Changes a store that has some rows. `places` are theirs among the rows that the work began with. */
type Work = (store: MemoryStore, keys: Int32Array, places: number[]) => void;

const wordsOf = (parts: Buffer[]): Int32Array => new Int32Array(new Uint8Array(Buffer.concat(parts)).buffer);
const keysOf = (rows: readonly Row[]): Int32Array => wordsOf(rows.map(({ key }) => key));
const bytesOf = (keys: Int32Array): Buffer[] =>
  Array.from({ length: keys.length / 2 }, (_, key) => Buffer.from(keys.buffer, keys.byteOffset + 8 * key, 8));

export class SharedStore implements SparseStore {
  private readonly lastPulled = new WeakMap<SparseRows, Row[]>();
  /** The most keys of a shard, as if every embedding had its full width. */
  private readonly capacity: number;

  /** `id` is that of the run whose parameters it expects. */
  constructor(
    private readonly space: ParameterSpace,
    private readonly id: string,
    private readonly plan: SparsePlan,
  ) {
    const entryBytes = 4 * (CELL + (1 + plan.width) * STEPS[plan.optimizer].cellWords);
    this.capacity = Math.floor(plan.memory / space.shards.length / (FIELD_BYTES + entryBytes));
  }

  async pull(keys: Int32Array): Promise<SparseRows> {
    const [clock, rows] = await Promise.all([this.clock(), this.space.read(bytesOf(keys))]);
    const pulled = this.storeOf(keys, rows, clock).pull(keys);
    this.lastPulled.set(pulled, rows);
    return pulled;
  }

  async push(pulled: SparseRows, gradients: Gradients): Promise<boolean> {
    if (!isSound(gradients)) return false;
    const { samples } = gradients;
    const clock = await this.space.tables.add("meta", "clock", samples);
    const rows = this.lastPulled.get(pulled) ?? (await this.space.read(bytesOf(pulled.keys)));
    await this.revise(rows, clock, (store, keys, places) => {
      const late = compensated(pulled, gradients, places, store.pull(keys));
      store.push(late.pulled, { ...late.gradients, samples: 0 });
    });
    await Promise.all(this.space.shards.map((shard) => this.evict(shard, clock)));
    return true;
  }

  /** Taking the changes forgets them, so after a failure, ask for everything. */
  async takeChanges(everything: boolean): Promise<Changes> {
    const clock = await this.clock();
    const parts: Changes[] = [];
    const noted: Buffer[] = [];
    const take = (store: MemoryStore): Changes => {
      store.sweep(0);
      return store.takeChanges(everything);
    };
    for (const shard of this.space.shards) {
      for await (const page of shard.pages()) {
        const { settled, changed } = await this.revise(page, clock, take);
        const rows = everything ? settled : changed;
        parts.push(take(this.storeOf(keysOf(rows), rows, clock)));
      }
      noted.push(await shard.takeRemoved());
    }
    const rows = emptyRows(concatenate(parts.map((part) => part.rows.keys)), this.plan);
    for (const name of ["weights", "shows", "clicks", "widths", "vectors"] as const) {
      let end = 0;
      for (const part of parts) {
        rows[name].set(part.rows[name], end);
        end += part.rows[name].length;
      }
    }
    return {
      clock,
      rows,
      removed: concatenate([everything ? [] : wordsOf(noted), ...parts.map((part) => part.removed)]),
    };
  }

  async forget(keys: Int32Array): Promise<number> {
    let found = 0;
    for (const [batch] of batches(keys, 2 * FORGET_BATCH)) {
      const rows = await this.space.read(bytesOf(batch));
      const { changed } = await this.revise(rows, 0, (store, own) => store.forget(own));
      found += changed.length;
    }
    return found;
  }

  private async clock(): Promise<number> {
    const { tables, connection, name } = this.space;
    const [clock, id] = await tables.get("meta", "clock", "id");
    if (id === this.id) return Number(clock);
    throw new GraphkinError(
      "unavailable",
      `${connection.address.name} no longer has the parameters of this run of ${name}.`,
      "Start the job again, and give Redis persistence.",
    );
  }

  /** Another worker may have seen a key after `clock`, and time never runs backwards for an entry. */
  private storeOf(keys: Int32Array, rows: readonly Row[], clock: number): MemoryStore {
    const entries = rows.map(({ value }) => value);
    let latest = clock;
    for (const entry of entries) if (entry.length > 0) latest = Math.max(latest, TICK * entry.readInt32LE(4 * SEEN));
    return MemoryStore.of(this.plan, latest, keys, entries);
  }

  /** Returns the rows as they were when the work held for them: all of them, and those that it changed. */
  private async revise(given: Row[], clock: number, work: Work): Promise<{ settled: Row[]; changed: Row[] }> {
    const settled = [...given];
    const changed: Row[] = [];
    for (let places = [...given.keys()]; places.length > 0; ) {
      const rows = places.map((place) => settled[place]);
      const changes = this.changesOf(rows, clock, work, places);
      const isMade = await this.space.swap(changes);
      places = [];
      for (const [at, { place }] of changes.entries())
        if (isMade[at]) changed.push(settled[place]);
        else places.push(place);
      const newer = await this.space.read(places.map((place) => settled[place].key));
      for (const [at, place] of places.entries()) settled[place] = newer[at];
    }
    return { settled, changed };
  }

  /** What the work does to some rows. */
  private changesOf(
    rows: Row[],
    clock: number,
    work: Work,
    places = [...rows.keys()],
  ): (RowChange & { place: number })[] {
    const keys = keysOf(rows);
    const store = this.storeOf(keys, rows, clock);
    work(store, keys, places);
    const noted = new Set(new BigInt64Array(store.state.removed.buffer));
    return store.entries(keys).flatMap((value, at) => {
      const { key, value: before } = rows[at];
      return value.equals(before)
        ? []
        : { place: places[at], key, before, value, isNoted: noted.size > 0 && noted.has(key.readBigInt64LE()) };
    });
  }

  private async evict(shard: RowShard, clock: number): Promise<void> {
    const excess = (await shard.size()) - this.capacity;
    if (excess <= 0) return;
    const drawn = await shard.draw(Math.max(FEWEST_DRAWN, Math.ceil(excess / EVICTED)));
    await shard.swap(this.changesOf(drawn, clock, (store) => store.sweep(EVICTED)));
  }
}
