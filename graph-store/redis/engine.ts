/**
 * The shared store, on Redis or anything that speaks its protocol. Besides its generations (generation.ts), it has:
 *
 *     PREFIX:{store}:pointer       see store.ts
 *     PREFIX:{store}:id            see store-id.ts
 *     PREFIX:{store}:NAME          a lease; see `Engine.leases`
 *     PREFIX:{store}:generations   those that exist; `:bin` has those that are being removed
 *     PREFIX:{store}:readers       leases, by the time at which each lapses
 */

import { randomBytes } from "node:crypto";
import { GraphkinError } from "../../core/errors.js";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import { within } from "../../core/waiting.js";
import { RedisConnection } from "../../storage/redis/connection.js";
import { RedisLeases } from "../../storage/redis/leases.js";
import type { BulkWriter, Engine, Entry, KeyValues } from "../key-values.js";
import { RedisGeneration } from "./generation.js";
import { SCRIPTS } from "./scripts.js";

/** A reader that computes for long cannot renew meanwhile, so its lease is long. */
const LEASE_TIME = 3_600_000;
/** Enough slots for a cluster to be shared out evenly, even after it has grown. */
const [MIN_GROUPS, GROUPS_PER_SHARD] = [96, 32];

export class RedisEngine implements Engine {
  readonly leases: RedisLeases;

  private constructor(private readonly connection: RedisConnection) {
    this.leases = new RedisLeases(connection, `${connection.address.prefix}:{store}`);
  }

  static async connect(url: string): Promise<RedisEngine> {
    return new RedisEngine(await RedisConnection.connect(url));
  }

  get name(): string {
    return this.connection.address.name;
  }

  async readPointer(role: "reader" | "writer"): Promise<string | undefined> {
    return (await this.connection.run((client) => client.get(this.key("pointer")), role)) ?? undefined;
  }

  async writePointer(text: string): Promise<void> {
    const keys = ["pointer", "load", "flip"].map((name) => this.key(name));
    const tokens = ["load", "flip"].map((name) => this.leases.tokenOf(name));
    if ((await this.connection.script(SCRIPTS.flip, keys, [text, ...tokens])).toString() !== "1")
      throw new GraphkinError(
        "unavailable",
        `The load lost its lock on ${this.name}.`,
        "The previous graph is as it was. Load again.",
      );
    await this.connection.confirm();
  }

  /** Format 1's records are valid as they are. The new number keeps earlier releases from what they could not read. */
  async upgrade(before: string, after: string): Promise<void> {
    await this.connection.script(SCRIPTS.swap, [this.key("pointer")], [before, after]);
  }

  async create(fill: (writer: BulkWriter) => Promise<void>): Promise<string> {
    const { connection } = this;
    const groups = connection.isCluster ? Math.max(MIN_GROUPS, GROUPS_PER_SHARD * connection.shards) : 1;
    const generation = `g-${randomBytes(8).toString("hex")}-${groups}`;
    await connection.run((client) => client.sadd(this.key("generations"), generation));
    await this.join(generation, fill);
    return generation;
  }

  async join(generation: string, fill: (writer: BulkWriter) => Promise<void>): Promise<void> {
    const records = new RedisGeneration(this.connection, generation, "writer");
    let last = Promise.resolve();
    // The next batch is made while Redis takes this one.
    const append = (table: string, entries: readonly Entry[]): Promise<void> => {
      const earlier = last;
      last = earlier.then(() => records.append(table, entries));
      last.catch(() => {});
      return earlier;
    };
    // Even after a failure, or a write could land once the generation had been removed.
    await TemporaryFolder.use((scratch) => fill({ scratch, shared: generation, append })).finally(() => last);
    await records.confirm();
  }

  epoch(): Promise<string> {
    return this.connection.epoch();
  }

  async attach(generation: string, role: "reader" | "writer"): Promise<KeyValues | undefined> {
    const { connection } = this;
    const [generations, readers, id] = [this.key("generations"), this.key("readers"), randomBytes(8).toString("hex")];
    const lease = (): Promise<Buffer> =>
      connection.script(SCRIPTS.lease, [generations, readers], [generation, id, Date.now() + LEASE_TIME]);
    if (!(await connection.run((client) => client.sismember(generations, generation), role))) return undefined;
    // A reader need not wait for a primary: the next load still keeps its generation, as the previous one.
    const leased = lease().catch(() => {});
    const timer = setInterval(() => lease().catch(() => {}), LEASE_TIME / 60).unref();
    const release = async (): Promise<void> => {
      clearInterval(timer);
      const removal = leased.then(() => connection.run((client) => client.zrem(readers, `${generation} ${id}`)));
      // If the server is out of reach, it lapses by itself.
      await within(500, removal).catch(() => {});
    };
    return new RedisGeneration(connection, generation, role, release);
  }

  generations(): Promise<string[]> {
    return this.connection.run((client) => client.smembers(this.key("generations")));
  }

  async sweep(keep: readonly string[]): Promise<void> {
    const { connection } = this;
    const [generations, readers, bin] = ["generations", "readers", "bin"].map((name) => this.key(name));
    for (const generation of await this.generations())
      if (!keep.includes(generation))
        await connection.script(SCRIPTS.retire, [generations, readers, bin], [generation, Date.now()]);
    for (const generation of await connection.run((client) => client.smembers(bin))) {
      if (!/^g-[0-9a-f]{16}-\d+$/.test(generation)) continue;
      await connection.onPrimaries(async (server) => {
        for await (const keys of server.scanStream({
          match: `${connection.address.prefix}:${generation}:*`,
          count: 2000,
        }) as AsyncIterable<string[]>)
          await Promise.all(keys.map((key) => connection.run((client) => client.unlink(key))));
      });
      await connection.run((client) => client.srem(bin, generation));
    }
  }

  async close(): Promise<void> {
    this.connection.close();
  }

  private key(name: string): string {
    return `${this.connection.address.prefix}:{store}:${name}`;
  }
}
