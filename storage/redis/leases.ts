/** A lease is the key `STEM:NAME`, which has its holder's token, and lapses unless it is renewed. */
import { randomUUID } from "node:crypto";
import type { Lease, Leases } from "../contract.js";
import { renewedLease } from "../leases.js";
import type { RedisConnection } from "./connection.js";

/** Takes a token, the milliseconds to hold for (0 to let go), and whether a lease that nobody has may be taken. */
const HOLD = `
local holder = redis.call('GET', KEYS[1])
if holder ~= ARGV[1] and (holder or ARGV[3] == '0') then return 0 end
if ARGV[2] == '0' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return 1`;

export interface LeaseTerms {
  /** Milliseconds for which a lease outlives its last renewal. */
  time?: number;
  /** Whether one that has lapsed is taken again if it is free, though another may have had it meanwhile. */
  retakes?: boolean;
}

export class RedisLeases implements Leases {
  private readonly tokens = new Map<string, string>();

  constructor(
    private readonly connection: RedisConnection,
    private readonly stem: string,
    private readonly terms: LeaseTerms = {},
  ) {}

  async tryAcquire(name: string): Promise<Lease | undefined> {
    const { time = 15_000, retakes = false } = this.terms;
    const token = randomUUID();
    const hold = (until: number, takes: boolean): Promise<unknown> =>
      this.connection.run((client) => client.eval(HOLD, 1, this.keyOf(name), token, until, Number(takes)));
    if (!(await hold(time, true))) return undefined;
    this.tokens.set(name, token);
    const letGo = (): Promise<unknown> => {
      if (this.tokens.get(name) === token) this.tokens.delete(name);
      return hold(0, false);
    };
    return renewedLease(time, () => hold(time, retakes), letGo);
  }

  async isHeld(name: string): Promise<boolean> {
    return (await this.connection.run((client) => client.exists(this.keyOf(name)))) > 0;
  }

  /** What the key holds while the lease is ours, for a script that may write only then. */
  tokenOf(name: string): string {
    return this.tokens.get(name) ?? "";
  }

  keyOf(name: string): string {
    return `${this.stem}:${name}`;
  }
}
