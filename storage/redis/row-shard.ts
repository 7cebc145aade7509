/**
 * Many small values by keys of 8 bytes, read and changed in batches, with a compare-and-set for each.
 *
 *     STEM           a hash
 *     STEM:removed   keys whose removal has been noted, end to end
 *     STEM:WRITER    the number of that writer's last batch and its outcome, so that a repeat changes nothing
 */
import { randomUUID } from "node:crypto";
import type { RedisConnection } from "./connection.js";

export interface Row {
  key: Buffer;
  /** It is empty where the key has none. */
  value: Buffer;
}

export interface RowChange extends Row {
  before: Buffer;
  /** Whether the key joins those that `takeRemoved` returns. */
  isNoted: boolean;
}

const NOTHING = Buffer.alloc(0);
const PAGE = 2000;

/** ARGV[2] has each change's key, its note, and the two values after their lengths. The reply has a `0` or `1` for each. */
const SWAP = `
local last = redis.call('HMGET', KEYS[3], 'batch', 'outcome')
if last[1] == ARGV[1] then return last[2] end
local data, place, outcome = ARGV[2], 1, {}
-- A call takes many keys, but Lua passes only some thousands of arguments.
while place <= #data do
  local keys, notes, befores, afters, count = {}, {}, {}, {}, 0
  while place <= #data and count < 1000 do
    count = count + 1
    keys[count], notes[count], befores[count], afters[count], place = struct.unpack('<c8BI4c0I4c0', data, place)
  end
  local values, writes = redis.call('HMGET', KEYS[1], unpack(keys)), {}
  for at = 1, count do
    local holds = (values[at] or '') == befores[at]
    outcome[#outcome + 1] = holds and '1' or '0'
    if holds and notes[at] == 1 then redis.call('APPEND', KEYS[2], keys[at]) end
    if holds and afters[at] == '' then redis.call('HDEL', KEYS[1], keys[at])
    elseif holds then writes[#writes + 1] = keys[at] writes[#writes + 1] = afters[at] end
  end
  if #writes > 0 then redis.call('HSET', KEYS[1], unpack(writes)) end
end
outcome = table.concat(outcome)
redis.call('HSET', KEYS[3], 'batch', ARGV[1], 'outcome', outcome)
redis.call('EXPIRE', KEYS[3], 600)
return outcome`;

function pack(changes: readonly RowChange[]): Buffer {
  const bytes = Buffer.allocUnsafe(
    changes.reduce((sum, { before, value }) => sum + 17 + before.length + value.length, 0),
  );
  let at = 0;
  for (const { key, isNoted, before, value } of changes) {
    bytes.set(key, at);
    at = bytes.writeUInt8(Number(isNoted), at + 8);
    for (const part of [before, value]) {
      at = bytes.writeUInt32LE(part.length, at);
      bytes.set(part, at);
      at += part.length;
    }
  }
  return bytes;
}

const rowsOf = (pairs: Buffer[]): Row[] =>
  Array.from({ length: pairs.length / 2 }, (_, at) => ({ key: pairs[2 * at], value: pairs[2 * at + 1] }));

export class RowShard {
  private readonly writer = randomUUID();
  private batches = 0;

  constructor(
    private readonly connection: RedisConnection,
    private readonly stem: string,
  ) {}

  async read(keys: Buffer[]): Promise<Row[]> {
    if (keys.length === 0) return [];
    const values = await this.connection.run((client) => client.hmgetBuffer(this.stem, keys as never));
    return keys.map((key, at) => ({ key, value: values[at] ?? NOTHING }));
  }

  /** Makes each change whose key still has the value `before`, and says which those were. Keys are distinct, and batches take turns. */
  async swap(changes: readonly RowChange[]): Promise<boolean[]> {
    if (changes.length === 0) return [];
    const { stem } = this;
    const values = [stem, `${stem}:removed`, `${stem}:${this.writer}`, ++this.batches, pack(changes)];
    const outcome = await this.connection.run((client) => client.eval(SWAP, 3, ...values));
    return Array.from(outcome as string, (digit) => digit === "1");
  }

  size(): Promise<number> {
    return this.connection.run((client) => client.hlen(this.stem));
  }

  /** Distinct rows, at random. */
  async draw(count: number): Promise<Row[]> {
    const drawn = await this.connection.run((client) => client.hrandfieldBuffer(this.stem, count, "WITHVALUES"));
    return rowsOf(drawn as Buffer[]);
  }

  /** Every row that is there throughout comes at least once. A cursor is one server's, so a failure is not tried again. */
  async *pages(): AsyncGenerator<Row[]> {
    const client = await this.connection.run(async (primary) => primary);
    for await (const page of client.hscanBufferStream(this.stem, { count: PAGE })) yield rowsOf(page);
  }

  /** A lost reply would have had the keys, so a failure is not tried again. */
  async takeRemoved(): Promise<Buffer> {
    const client = await this.connection.run(async (primary) => primary);
    return (await client.getdelBuffer(`${this.stem}:removed`)) ?? NOTHING;
  }
}
