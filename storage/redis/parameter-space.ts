/**
 * Where the workers of a run keep what they share. NAME is the model's.
 *
 *     PREFIX:params:{NAME}     the stem of its tables, of which the hash `meta` marks a run
 *     PREFIX:params:{NAME/S}   the stem of its rows in shard S, which a key's fifth byte sets
 */
import type { Tables } from "../contract.js";
import type { RedisConnection } from "./connection.js";
import { type Row, type RowChange, RowShard } from "./row-shard.js";
import { RedisTables } from "./tables.js";

const SHARDS = 16;

const startOf = ({ address }: RedisConnection): string => `${address.prefix}:params:{`;

export class ParameterSpace {
  readonly tables: Tables;
  readonly shards: readonly RowShard[];

  constructor(
    readonly connection: RedisConnection,
    readonly name: string,
  ) {
    const start = startOf(connection) + name;
    this.tables = new RedisTables(connection, `${start}}`);
    this.shards = Array.from({ length: SHARDS }, (_, shard) => new RowShard(connection, `${start}/${shard}}`));
  }

  static async list(connection: RedisConnection): Promise<ParameterSpace[]> {
    const start = startOf(connection);
    const match = `${start.replace(/[*?[\]\\]/g, "\\$&")}*}:meta`;
    const found = await connection.onPrimaries((server) => server.scanStream({ match, count: 10_000 }).toArray());
    const names = [...new Set<string>(found.flat(2))].map((key) => key.slice(start.length, key.lastIndexOf("}")));
    return names.map((name) => new ParameterSpace(connection, name));
  }

  read(keys: readonly Buffer[]): Promise<Row[]> {
    return this.byShard(keys, (shard, places) => shard.read(places.map((place) => keys[place])));
  }

  swap(changes: readonly RowChange[]): Promise<boolean[]> {
    const keys = changes.map(({ key }) => key);
    return this.byShard(keys, (shard, places) => shard.swap(places.map((place) => changes[place])));
  }

  /** Gives each shard the places of its keys, and returns the results in the keys' order. */
  private async byShard<T>(
    keys: readonly Buffer[],
    call: (shard: RowShard, places: number[]) => Promise<T[]>,
  ): Promise<T[]> {
    const places = this.shards.map((): number[] => []);
    for (const [place, key] of keys.entries()) places[key[4] % SHARDS].push(place);
    const parts = await Promise.all(this.shards.map((shard, at) => call(shard, places[at])));
    const results = new Array<T>(keys.length);
    for (const [shard, part] of parts.entries())
      for (const [at, result] of part.entries()) results[places[shard][at]] = result;
    return results;
  }
}
