/**
 * The Lua that runs on the server. A script's keys are all in one slot. Many small values travel as one string, each
 * after its length as a big-endian i32, where -1 is no value.
 */
import type { Script } from "../../storage/redis/connection.js";
import { BLOCK_EDGES } from "../part-codec.js";

const PACKING = `
local blob, at, out = ARGV[1], 1, {}
local function number(format)
  local value
  value, at = struct.unpack(format, blob, at)
  return value
end
local function take()
  local length = number('>i4')
  if length < 0 then return false end
  at = at + length
  return string.sub(blob, at - length, at - 1)
end
local function put(value)
  out[#out + 1] = struct.pack('>i4', value and #value or -1)
  out[#out + 1] = value or ''
end
`;

/** A field for each key. */
const get = `${PACKING}
for _, key in ipairs(KEYS) do put(redis.call('HGET', key, take())) end
return table.concat(out)`;

/** Every field and value of each key. */
const hashes = `${PACKING}
for _, key in ipairs(KEYS) do
  for _, text in ipairs(redis.call('HGETALL', key)) do put(text) end
end
return table.concat(out)`;

/** The first key holds the tallies. For each write: its slots' number, its tally, and each slot's field, before and after. */
const commit = `${PACKING}
local next, tallies, bytes = 2, {}, 0
while at <= #blob do
  local count, name, change = number('>i4'), take(), number('>i4')
  local slots, holds = {}, true
  for slot = 1, count do
    local field, before, changes = take(), take(), number('B') == 1
    slots[slot] = { KEYS[next], field, before, changes, changes and take() }
    holds = holds and redis.call('HGET', KEYS[next], field) == before
    next = next + 1
  end
  if holds then
    for _, slot in ipairs(slots) do
      if slot[4] then
        if slot[5] then redis.call('HSET', slot[1], slot[2], slot[5]) else redis.call('HDEL', slot[1], slot[2]) end
        bytes = bytes + (slot[5] and #slot[2] + #slot[5] or 0) - (slot[3] and #slot[2] + #slot[3] or 0)
      end
    end
    if name then tallies[name] = (tallies[name] or 0) + change end
  end
  out[#out + 1] = holds and '1' or '0'
end
tallies.bytes = bytes
for name, change in pairs(tallies) do
  if change ~= 0 then redis.call('HINCRBY', KEYS[1], name, string.format('%d', change)) end
end
return table.concat(out)`;

/**
 * Adds new fields. The first key holds the tallies. For each other: the number of its fields, and then each with its value.
 * A second try adds none, and so counts no bytes.
 */
const fill = `${PACKING}
local bytes = 0
for key = 2, #KEYS do
  local count, fields = number('>i4'), {}
  local start = at
  for place = 1, 2 * count, 2 do fields[place], fields[place + 1], at = struct.unpack('>i4c0i4c0', blob, at) end
  if redis.call('HSET', KEYS[key], unpack(fields)) > 0 then bytes = bytes + at - start - 8 * count end
end
redis.call('HINCRBY', KEYS[1], 'bytes', string.format('%d', bytes))
return '1'`;

/**
 * For each node: its index, the time that its edges must be before, and for a uniform draw, the client's random bits.
 * It makes the draw of uniform-draw.ts, and returns the head with the parts that hold the drawn edges, as
 * (number, bytes) up to a missing number. The formats are those of part-codec.ts and column-codec.ts.
 */
const draw = `${PACKING}
local count, from, oldest = tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local FORMATS = { '<I1', '<I2', '<I3', '<I4', '<I5', '<I6', nil, '<d' }
local function whole(bytes, first, width)
  return width == 0 and 0 or (struct.unpack(FORMATS[width], bytes, first))
end
local function isPage(bytes) return string.byte(bytes, 1) % 2 == 1 end
local function decode(bytes)
  local flags, length = string.byte(bytes, 1), whole(bytes, 2, 2)
  local part = { isPage = isPage(bytes), length = length }
  local offset = part.isPage and 8 or 4
  local function column()
    local tag = string.byte(bytes, offset)
    local baseWidth, width = math.floor(tag / 16), tag % 16
    local base, start = whole(bytes, offset + 1, baseWidth), offset + 1 + baseWidth
    if baseWidth > 0 and base >= 2 ^ (8 * baseWidth - 1) then base = base - 2 ^ (8 * baseWidth) end
    offset = start + length * width
    if width == 0 then return function() return base end end
    local format = FORMATS[width]
    if width == 8 then base = 0 end
    return function(index) return base + struct.unpack(format, bytes, start + index * width) end
  end
  part.numbers = column()
  if part.isPage then part.ends = column() column() end
  if flags % 4 >= 2 then column() if part.isPage then column() end end
  if flags % 8 >= 4 then part.firsts = column() part.lasts = part.isPage and column() or part.firsts end
  return part
end
local function below(column, length, value)
  local low, high = 0, length
  while low < high do
    local middle = math.floor((low + high) / 2)
    if column(middle) < value then low = middle + 1 else high = middle end
  end
  return low
end
-- The child that holds a position, and where it starts. A load fills every block but the last, so a guess is often right.
local function holder(page, position)
  local index = math.min(math.floor(position / ${BLOCK_EDGES}), page.length - 1)
  local start = index > 0 and page.ends(index - 1) or 0
  if start <= position and position < page.ends(index) then return index, start end
  index = below(page.ends, page.length, position + 1)
  return index, index > 0 and page.ends(index - 1) or 0
end
for _, key in ipairs(KEYS) do
  local node, before = take(), number('>d')
  local bits = at
  if from == 'random' then at = at + 4 * count end
  local head = redis.call('HGET', key, node .. '\\1')
  put(head)
  if head and isPage(head) then
    local root, read = decode(head), {}
    local function fetch(numbers)
      local fields, wanted = {}, {}
      for _, part in ipairs(numbers) do
        if read[part] == nil then
          read[part], wanted[#wanted + 1] = false, part
          fields[#fields + 1] = node .. struct.pack('>BI4', 0, part)
        end
      end
      for place, bytes in ipairs(#fields > 0 and redis.call('HMGET', key, unpack(fields)) or {}) do
        read[wanted[place]] = bytes
        if bytes then
          out[#out + 1] = struct.pack('>i4I4i4', 4, wanted[place], #bytes)
          out[#out + 1] = bytes
        end
      end
    end
    local function earlier(part, time)
      if not part.lasts then return 0 end
      local index = below(part.lasts, part.length, time)
      if not part.isPage then return index end
      local start = index > 0 and part.ends(index - 1) or 0
      if index == part.length or part.firsts(index) >= time then return start end
      local child = part.numbers(index)
      fetch({ child })
      return start + (read[child] and earlier(decode(read[child]), time) or 0)
    end
    local function descend(page, positions)
      local children, within = {}, {}
      for place, position in ipairs(positions) do
        local index, start = holder(page, position)
        children[place], positions[place] = page.numbers(index), position - start
      end
      fetch(children)
      for place, child in ipairs(children) do
        if read[child] and isPage(read[child]) then
          within[child] = within[child] or {}
          table.insert(within[child], positions[place])
        end
      end
      for child, theirs in pairs(within) do descend(decode(read[child]), theirs) end
    end
    local start = oldest and earlier(root, oldest) or 0
    local stop = before < math.huge and earlier(root, before) or root.ends(root.length - 1)
    local size, moved, positions = stop - start, {}, {}
    for step = 0, math.min(count, size) - 1 do
      local position = from == 'last' and size - 1 - step or step
      if from == 'random' then
        local other = math.floor(step + (struct.unpack('>I4', blob, bits + 4 * step) + 0.5) / 2 ^ 32 * (size - step))
        position, moved[other] = moved[other] or other, moved[step] or step
      end
      positions[step + 1] = start + position
    end
    descend(root, positions)
  end
  put(false)
end
return table.concat(out)`;

/** For each stream: its name, from and to. */
const advance = `
for at = 1, #ARGV, 3 do
  if tonumber(redis.call('HGET', KEYS[1], ARGV[at]) or 0) < tonumber(ARGV[at + 1]) then return '0' end
end
for at = 1, #ARGV, 3 do redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 2]) end
return '1'`;

/** Sets the first key to the first argument, if each lease that follows still has its token. */
const flip = `
for at = 2, #KEYS do if redis.call('GET', KEYS[at]) ~= ARGV[at] then return '0' end end
redis.call('SET', KEYS[1], ARGV[1])
return '1'`;

/** Takes or renews a reader's lease, if its generation is still among those listed. */
const lease = `
if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 0 then return '0' end
redis.call('ZADD', KEYS[2], ARGV[3], ARGV[1] .. ' ' .. ARGV[2])
return '1'`;

/** Moves a generation that has no lease from the list to the bin. */
const retire = `
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', ARGV[2])
for _, reader in ipairs(redis.call('ZRANGE', KEYS[2], 0, -1)) do
  if string.sub(reader, 1, #ARGV[1] + 1) == ARGV[1] .. ' ' then return '0' end
end
redis.call('SREM', KEYS[1], ARGV[1])
redis.call('SADD', KEYS[3], ARGV[1])
return '1'`;

/** Adds entries to a stream: an id and the bytes of each. One that a first try added is passed over. */
const extend = `
for at = 1, #ARGV, 2 do
  if #redis.call('XRANGE', KEYS[1], ARGV[at], ARGV[at]) == 0 then redis.call('XADD', KEYS[1], ARGV[at], 'entry', ARGV[at + 1]) end
end
return '1'`;

/** Puts a copy of a stream in its place, with the entries that have come since the copy's last. */
const succeed = `
if ARGV[1] ~= '-' and redis.call('EXISTS', KEYS[2]) == 0 then return '0' end
for _, entry in ipairs(redis.call('XRANGE', KEYS[1], ARGV[1], '+')) do
  redis.call('XADD', KEYS[2], entry[1], 'entry', entry[2][2])
end
redis.call('UNLINK', KEYS[1])
if redis.call('EXISTS', KEYS[2]) == 1 then redis.call('RENAME', KEYS[2], KEYS[1]) end
return '1'`;

/** Sets a key to the second argument, if it holds the first. */
const swap = `
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return '0' end
redis.call('SET', KEYS[1], ARGV[2])
return '1'`;

const named = <Name extends string>(all: Record<Name, string>, readOnly: boolean): Record<Name, Script> =>
  Object.fromEntries(Object.entries(all).map(([name, lua]) => [name, { name, lua, readOnly }])) as Record<Name, Script>;

export const SCRIPTS = {
  ...named({ get, hashes, draw }, true),
  ...named({ commit, fill, advance, flip, lease, retire, extend, succeed, swap }, false),
};

/** Builds the string that a script unpacks. */
export class Packer {
  private bytes = Buffer.allocUnsafe(256);
  private end = 0;

  byte(value: number): void {
    this.end = this.room(1).writeUInt8(value, this.end);
  }

  integer(value: number): void {
    this.end = this.room(4).writeInt32BE(value, this.end);
  }

  double(value: number): void {
    this.end = this.room(8).writeDoubleBE(value, this.end);
  }

  value(value: Buffer | undefined): void {
    this.integer(value ? value.length : -1);
    if (!value) return;
    this.room(value.length).set(value, this.end);
    this.end += value.length;
  }

  finish(): Buffer {
    return this.bytes.subarray(0, this.end);
  }

  private room(length: number): Buffer {
    if (this.end + length > this.bytes.length) this.bytes = Buffer.concat([this.finish()], 2 * (this.end + length));
    return this.bytes;
  }
}

export function unpack(bytes: Buffer): (Buffer | undefined)[] {
  const values: (Buffer | undefined)[] = [];
  for (let at = 0; at < bytes.length; ) {
    const length = bytes.readInt32BE(at);
    at += 4 + Math.max(0, length);
    values.push(length < 0 ? undefined : bytes.subarray(at - length, at));
  }
  return values;
}
