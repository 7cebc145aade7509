/** A hash or a list is the key `STEM:NAME`, and a lease `STEM:lease:NAME`. */
import type { Leases, Tables } from "../contract.js";
import type { RedisConnection } from "./connection.js";
import { RedisLeases } from "./leases.js";

const SET_UNLESS = `if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then redis.call('HSET', KEYS[1], unpack(ARGV, 2)) end`;

export class RedisTables implements Tables {
  constructor(
    private readonly connection: RedisConnection,
    private readonly stem: string,
  ) {}

  async get(hash: string, ...fields: string[]): Promise<(string | undefined)[]> {
    const values = await this.connection.run((client) => client.hmget(this.keyOf(hash), ...fields));
    return values.map((value) => value ?? undefined);
  }

  all(hash: string): Promise<Record<string, string>> {
    return this.connection.run((client) => client.hgetall(this.keyOf(hash)));
  }

  async set(hash: string, fields: Record<string, string | number>, unless?: string): Promise<void> {
    const pairs = Object.entries(fields).flat();
    const key = this.keyOf(hash);
    if (pairs.length === 0) return;
    await this.connection.run((client) =>
      unless === undefined ? client.hset(key, fields) : client.eval(SET_UNLESS, 1, key, unless, ...pairs),
    );
  }

  add(hash: string, field: string, amount: number): Promise<number> {
    return this.connection.run((client) => client.hincrby(this.keyOf(hash), field, amount));
  }

  items(list: string): Promise<Uint8Array[]> {
    return this.connection.run((client) => client.lrangeBuffer(this.keyOf(list), 0, -1));
  }

  async append(list: string, { buffer, byteOffset, length }: Uint8Array, most: number): Promise<void> {
    await Promise.all([
      this.connection.run((client) => client.rpush(this.keyOf(list), Buffer.from(buffer, byteOffset, length))),
      this.connection.run((client) => client.ltrim(this.keyOf(list), -most, -1)),
    ]);
  }

  async dropFirst(list: string, count: number): Promise<void> {
    await this.connection.run((client) => client.ltrim(this.keyOf(list), count, -1));
  }

  leases(time: number): Leases {
    return new RedisLeases(this.connection, this.keyOf("lease"), { time, retakes: true });
  }

  private keyOf(name: string): string {
    return `${this.stem}:${name}`;
  }
}
