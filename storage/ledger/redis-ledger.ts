/**
 * A table's records are spread over 16 shards, by the first hex digit of their keys:
 *
 *     PREFIX:{LEDGER}                      see catalogue-text.ts
 *     PREFIX:LEDGER:{TABLE:SHARD}:users    a hash of records
 *     PREFIX:LEDGER:{TABLE:SHARD}:totals   a hash of those records' totals, with `open` while it takes writes
 */
import type { RedisConnection } from "../redis/connection.js";
import { LEDGERS, type Ledger, type LedgerName, type LedgerPart, type RecordWrite } from "./ledger.js";

const SHARDS = [..."0123456789abcdef"];

const SWAP = `
local found = redis.call('GET', KEYS[1]) or ''
if found ~= ARGV[1] and found ~= ARGV[2] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1`;

/** Takes whether the table must be open. Then for each write: key, before and after ("" for no record), the number of changes, and each one's field and amount. */
const WRITE = `
local beaten, sums, at = {}, {}, 2
if ARGV[1] == '1' and redis.call('HEXISTS', KEYS[2], 'open') == 0 then return beaten end
while at <= #ARGV do
  local last = at + 3 + 2 * tonumber(ARGV[at + 3])
  if (redis.call('HGET', KEYS[1], ARGV[at]) or '') == ARGV[at + 1] then
    if ARGV[at + 2] == '' then redis.call('HDEL', KEYS[1], ARGV[at])
    else redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 2]) end
    for i = at + 4, last, 2 do sums[ARGV[i]] = (sums[ARGV[i]] or 0) + tonumber(ARGV[i + 1]) end
  else
    beaten[#beaten + 1] = ARGV[at]
  end
  at = last + 1
end
for field, amount in pairs(sums) do
  local total = tonumber(redis.call('HGET', KEYS[2], field) or '0') + amount
  redis.call('HSET', KEYS[2], field, string.format('%.17g', total))
end
return beaten`;

const fieldsIn = ({ open: _, ...totals }: Record<string, string>): [string, number][] =>
  Object.entries(totals).map(([field, amount]) => [field, Number(amount)]);

export class RedisLedger implements Ledger {
  constructor(
    private readonly connection: RedisConnection,
    private readonly name: LedgerName,
  ) {}

  async catalogue(): Promise<string | undefined> {
    return (await this.connection.run((client) => client.get(this.catalogueKey))) ?? undefined;
  }

  async swapCatalogue(before: string | undefined, after: string): Promise<boolean> {
    const isDone = await this.connection.run((client) => client.eval(SWAP, 1, this.catalogueKey, before ?? "", after));
    if (isDone) await this.connection.confirm();
    return isDone === 1;
  }

  async begin(table: string): Promise<void> {
    await this.onShards(table, ({ totals }) => this.connection.run((client) => client.hset(totals, "open", "")));
  }

  async records(table: string, keys: readonly string[]): Promise<(string | undefined)[]> {
    const found = new Map<string, string | null>();
    await this.onShards(table, async ({ users, shard }) => {
      const inShard = keys.filter((key) => key[0] === shard);
      if (inShard.length === 0) return;
      const texts = await this.connection.run((client) => client.hmget(users, ...inShard));
      for (const [at, key] of inShard.entries()) found.set(key, texts[at]);
    });
    return keys.map((key) => found.get(key) ?? undefined);
  }

  async write(table: string, writes: readonly RecordWrite[]): Promise<RecordWrite[]> {
    const { isStrict } = LEDGERS[this.name];
    const beaten = await this.onShards(table, async ({ users, totals, shard }) => {
      const args = writes.flatMap(({ key, before = "", after = "", changes }) =>
        key[0] === shard ? [key, before, after, changes.length, ...changes.flat()] : [],
      );
      if (args.length === 0) return [];
      return (await this.connection.run((client) =>
        client.eval(WRITE, 2, users, totals, Number(isStrict), ...args),
      )) as string[];
    });
    if (isStrict && writes.length > 0) await this.connection.confirm();
    const keys = new Set(beaten.flat());
    return writes.filter(({ key }) => keys.has(key));
  }

  async fields(table: string): Promise<[string, number][]> {
    const parts = await this.onShards(table, ({ totals }) => this.connection.run((client) => client.hgetall(totals)));
    return parts.flatMap(fieldsIn);
  }

  async seal(table: string): Promise<void> {
    await this.onShards(table, async ({ users, totals }) => {
      await this.connection.run((client) => client.hdel(totals, "open"));
      await this.connection.run((client) => client.unlink(users));
    });
  }

  async remove(table: string): Promise<void> {
    await this.onShards(table, ({ totals }) => this.connection.run((client) => client.unlink(totals)));
  }

  /** A shard's totals are read just before its records, so that little can come between them. */
  async *dump(table: string): AsyncGenerator<LedgerPart> {
    const { connection } = this;
    for (const { users, totals } of await this.onShards(table, async (keys) => keys)) {
      yield { records: [], fields: fieldsIn(await connection.run((client) => client.hgetall(totals))) };
      // HSCAN may give a field twice.
      const given = new Set<string>();
      let cursor = "0";
      do {
        const [next, found] = await connection.run((client) => client.hscan(users, cursor, "COUNT", 1000));
        cursor = next;
        const records: LedgerPart["records"] = [];
        for (let at = 0; at < found.length; at += 2) {
          if (!given.has(found[at])) records.push([found[at], found[at + 1]]);
          given.add(found[at]);
        }
        yield { records, fields: [] };
      } while (cursor !== "0");
    }
  }

  async restore(table: string, { records, fields }: LedgerPart): Promise<void> {
    const { connection } = this;
    await this.onShards(table, async ({ users, totals, shard }) => {
      const inShard = records.filter(([key]) => key[0] === shard);
      if (inShard.length > 0) await connection.run((client) => client.hset(users, inShard.flat()));
      // The shards' totals are only ever added up, so any one may hold them.
      if (shard !== SHARDS[0] || fields.length === 0) return;
      const sums = new Map(fieldsIn(await connection.run((client) => client.hgetall(totals))));
      for (const [field, amount] of fields) sums.set(field, (sums.get(field) ?? 0) + amount);
      await connection.run((client) => client.hset(totals, sums));
    });
  }

  async purge(): Promise<void> {}

  async close(): Promise<void> {
    this.connection.close();
  }

  private get catalogueKey(): string {
    return `${this.connection.address.prefix}:{${this.name}}`;
  }

  private onShards<T>(
    table: string,
    work: (keys: Record<"shard" | "users" | "totals", string>) => Promise<T>,
  ): Promise<T[]> {
    return Promise.all(
      SHARDS.map((shard) => {
        const stem = `${this.connection.address.prefix}:${this.name}:{${table}:${shard}}`;
        return work({ shard, users: `${stem}:users`, totals: `${stem}:totals` });
      }),
    );
  }
}
