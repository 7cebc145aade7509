/**
 * One generation on Redis. A key for each node would cost more than its edges, so records are fields of hashes:
 *
 *     PREFIX:GENERATION:{GROUP}:TABLE:BUCKET   64 nodes' records; or in other tables, those whose keys hash alike
 *     PREFIX:GENERATION:{GROUP}:tallies        running totals
 *     PREFIX:GENERATION:{GROUP}:marks          the stream offsets that this group's records have reached
 *     PREFIX:GENERATION:{0}:log                the change log, a stream; `:draft` is its copy while it is rewritten
 *     PREFIX:GENERATION:{0}:announced          see `Announcements`
 *
 * A group is a cluster slot: a bucket's number modulo the number that ends the generation's name. So all of a node's
 * records, in every table, are in one slot, and one script can change them together.
 */
import { groupBy, range } from "../../core/arrays.js";
import { mix } from "../../core/random.js";
import { type RedisConnection, type Script, SlotIsMoving } from "../../storage/redis/connection.js";
import { momentAt } from "../edge-lists.js";
import type { Advance, Announcements, ChangeLog, DrawPlan, Entry, KeyValues, Write } from "../key-values.js";
import { isByNode, nodeKey } from "../tables.js";
import { redisAnnouncements, redisLog } from "./log.js";
import { Packer, SCRIPTS, unpack } from "./scripts.js";

const BUCKET_BITS = 6;
/** A script stops the whole server, so none takes on more than this. */
const CHUNK = 256;
/** Past this, sending a draw's random bits costs more than a second round trip. */
const MAX_DRAW = 512;

const bucketsOf = (table: string): number => (table.startsWith("index:") ? 1 << 14 : 64);

function hashOf(key: Buffer): number {
  let hash = 0;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key[at], 0x01000193);
  return mix(hash, 0) >>> 0;
}

export class RedisGeneration implements KeyValues {
  readonly log: ChangeLog;
  readonly announcements: Announcements;
  readonly sliceSize: number;
  private readonly groups: number;
  private readonly kinds = new Map<string, number>();

  constructor(
    private readonly connection: RedisConnection,
    readonly generation: string,
    private readonly role: "reader" | "writer",
    readonly close: () => Promise<void> = async () => {},
  ) {
    this.groups = Number(generation.split("-")[2]);
    this.sliceSize = Math.max(2 * CHUNK, 64 * this.groups);
    this.log = redisLog(connection, this.keyIn(0, "log"), role);
    this.announcements = redisAnnouncements(connection, this.keyIn(0, "announced"), role);
  }

  async get(table: string, keys: readonly Buffer[]): Promise<(Buffer | undefined)[]> {
    const values = new Array<Buffer | undefined>(keys.length);
    const buckets = keys.map((key) => this.bucketOf(table, key));
    await this.inChunks(buckets, async (places) => {
      const packer = new Packer();
      for (const at of places) packer.value(keys[at]);
      const found = await this.read(SCRIPTS.get, table, buckets, places, [packer.finish()]);
      for (const [place, at] of places.entries()) values[at] = found[place];
    });
    return values;
  }

  async range(table: string, first: number, end: number): Promise<Entry[]> {
    const entries = await this.hashes(table, [...range(first >>> BUCKET_BITS, ((end - 1) >>> BUCKET_BITS) + 1)]);
    return entries
      .filter(({ key }) => key.readUInt32BE() >= first && key.readUInt32BE() < end)
      .sort((a, b) => a.key.readUInt32BE() - b.key.readUInt32BE() || a.key.compare(b.key));
  }

  all(table: string): Promise<Entry[]> {
    return this.hashes(table, [...range(0, bucketsOf(table))]);
  }

  async draw(
    table: string,
    nodes: Int32Array,
    { count: wanted, from, oldest, before }: DrawPlan,
  ): Promise<{ head?: Buffer; parts: Map<number, Buffer> }[]> {
    const count = wanted > MAX_DRAW ? 0 : wanted;
    const found = new Array<{ head?: Buffer; parts: Map<number, Buffer> }>(nodes.length);
    const buckets = Array.from(nodes, (node) => node >>> BUCKET_BITS);
    await this.inChunks(buckets, async (places) => {
      const packer = new Packer();
      for (const at of places) {
        packer.value(nodeKey(nodes[at]));
        packer.double(momentAt(before ?? Number.POSITIVE_INFINITY, at));
        if (typeof from === "number")
          for (let step = 0, key = mix(from, nodes[at]); step < count; step++) packer.integer(mix(key, step));
      }
      const args = [packer.finish(), count, typeof from === "number" ? "random" : from, oldest ?? ""];
      const values = await this.read(SCRIPTS.draw, table, buckets, places, args);
      let next = 0;
      for (const at of places) {
        found[at] = { head: values[next++], parts: new Map() };
        for (let name = values[next++]; name; name = values[next++])
          found[at].parts.set(name.readUInt32BE(), values[next++] as Buffer);
      }
    });
    return found;
  }

  async commit(writes: readonly Write[]): Promise<boolean[]> {
    const done = new Array<boolean>(writes.length);
    const buckets = writes.map(({ slots: [{ table, key }] }) => this.bucketOf(table, key));
    await this.inChunks(buckets, async (places) => {
      const [packer, keys] = [new Packer(), [this.keyIn(buckets[places[0]] % this.groups, "tallies")]];
      for (const at of places) {
        const { slots, tally } = writes[at];
        packer.integer(slots.length);
        packer.value(tally && Buffer.from(tally.name));
        packer.integer(tally?.change ?? 0);
        for (const { table, key, before, after } of slots) {
          keys.push(this.keyOf(table, buckets[at]));
          packer.value(key);
          packer.value(before);
          packer.byte(Number(after !== before));
          if (after !== before) packer.value(after);
        }
      }
      const results = await this.connection.script(SCRIPTS.commit, keys, [packer.finish()]);
      for (const [place, at] of places.entries()) done[at] = results[place] === 0x31;
    });
    return done;
  }

  /** For a generation that is being built, and has none of these records yet. */
  async append(table: string, entries: readonly Entry[]): Promise<void> {
    const buckets = entries.map(({ key }) => this.bucketOf(table, key));
    await this.inChunks(buckets, async (places) => {
      const packer = new Packer();
      const keys = [this.keyIn(buckets[places[0]] % this.groups, "tallies")];
      for (const [bucket, own] of groupBy(places, (at) => buckets[at])) {
        keys.push(this.keyOf(table, bucket));
        packer.integer(own.length);
        for (const at of own) {
          packer.value(entries[at].key);
          packer.value(entries[at].value);
        }
      }
      await this.connection.script(SCRIPTS.fill, keys, [packer.finish()]);
    });
  }

  confirm(): Promise<void> {
    return this.connection.confirm();
  }

  async tallies(): Promise<Record<string, number>> {
    const totals: Record<string, number> = {};
    for (const group of await this.numbers("tallies"))
      for (const [name, value] of group) totals[name] = (totals[name] ?? 0) + value;
    return totals;
  }

  /** Each group has its own, since each shard can lose writes on its own. */
  async marks(): Promise<Record<string, number>> {
    const groups = await this.numbers("marks");
    return Object.fromEntries(
      [...groups[0].keys()].map((name) => [name, Math.min(...groups.map((group) => group.get(name) ?? 0))]),
    );
  }

  async advance(moves: readonly Advance[]): Promise<boolean> {
    if (moves.length === 0) return true;
    const args = moves.flatMap(({ name, from, to }) => [name, from, to]);
    const results = await Promise.all(
      Array.from(range(0, this.groups), (group) =>
        this.connection.script(SCRIPTS.advance, [this.keyIn(group, "marks")], args),
      ),
    );
    return results.every((result) => result.toString() === "1");
  }

  /** Of the records themselves. The server needs somewhat more. */
  async bytes(): Promise<number> {
    return (await this.tallies()).bytes ?? 0;
  }

  private keyIn(group: number, name: string): string {
    return `${this.connection.address.prefix}:${this.generation}:{${group}}:${name}`;
  }

  private keyOf(table: string, bucket: number): string {
    return this.keyIn(bucket % this.groups, `${table}:${bucket}`);
  }

  private bucketOf(table: string, key: Buffer): number {
    const buckets = this.kinds.get(table) ?? (isByNode(table) ? 0 : bucketsOf(table));
    this.kinds.set(table, buckets);
    return buckets === 0 ? key.readUInt32BE() >>> BUCKET_BITS : hashOf(key) % buckets;
  }

  /** Runs a script on the hashes of the buckets at `places`, and unpacks its reply. */
  private read(
    script: Script,
    table: string,
    buckets: readonly number[],
    places: readonly number[],
    args: readonly (string | number | Buffer)[],
  ): Promise<(Buffer | undefined)[]> {
    const keys = places.map((at) => this.keyOf(table, buckets[at]));
    return this.connection.script(script, keys, args, this.role, true).then(unpack);
  }

  /** Calls `send` for some places of one group at a time, all at once, so that each shard gets one pipelined burst. */
  private async inChunks(
    buckets: readonly number[],
    send: (places: number[]) => Promise<void>,
    size = CHUNK,
  ): Promise<void> {
    const [open, chunks]: [Map<number, number[]>, number[][]] = [new Map(), []];
    for (const [at, bucket] of buckets.entries()) {
      const chunk = open.get(bucket % this.groups);
      if (chunk && chunk.length < size) chunk.push(at);
      else open.set(bucket % this.groups, chunks[chunks.push([at]) - 1]);
    }
    const sendOrSplit = (places: number[]): Promise<unknown> =>
      send(places).catch((error: unknown) => {
        if (!(error instanceof SlotIsMoving)) throw error;
        const own = new Set(places.map((at) => buckets[at]));
        return Promise.all(Array.from(own, (bucket) => send(places.filter((at) => buckets[at] === bucket))));
      });
    // Every call ends before a failure is passed on, or a write could land after its caller had moved on.
    const failed = (await Promise.allSettled(chunks.map(sendOrSplit))).find((result) => result.status === "rejected");
    if (failed) throw failed.reason;
  }

  private async hashes(table: string, buckets: readonly number[]): Promise<Entry[]> {
    const entries: Entry[] = [];
    const send = async (places: number[]): Promise<void> => {
      const values = (await this.read(SCRIPTS.hashes, table, buckets, places, [""])) as Buffer[];
      for (let at = 0; at < values.length; at += 2) entries.push({ key: values[at], value: values[at + 1] });
    };
    await this.inChunks(buckets, send, 8);
    return entries;
  }

  private numbers(name: string): Promise<Map<string, number>[]> {
    const read = async (group: number): Promise<Map<string, number>> => {
      const fields = await this.connection.run((client) => client.hgetall(this.keyIn(group, name)), this.role);
      return new Map(Object.entries(fields).map(([field, value]) => [field, Number(value)]));
    };
    return Promise.all(Array.from(range(0, this.groups), read));
  }
}
