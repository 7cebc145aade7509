/**
 * Where the workers of a run keep what they share. NAME is the model's.
 *
 *     PREFIX:params:{NAME}     the stem of its tables, of which the hash `meta` marks a run
 *     PREFIX:params:{NAME/S}   the stem of its rows in shard S
 */
import type { Tables } from "../contract.js";
import type { RedisConnection } from "./connection.js";
import { RowShard } from "./row-shard.js";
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
}
