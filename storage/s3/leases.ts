/** A lease is a record of its holder's token and the time, by the server's clock, at which it lapses unless renewed. */
import { randomUUID } from "node:crypto";
import type { Lease, Leases, Records } from "../contract.js";
import { renewedLease } from "../leases.js";

export class RecordLeases implements Leases {
  constructor(
    private readonly records: Records,
    private readonly now: () => number,
    private readonly time = 20_000,
  ) {}

  async tryAcquire(name: string): Promise<Lease | undefined> {
    const token = randomUUID();
    const hold = async (expected: string | undefined, keeps: boolean): Promise<boolean> => {
      let isAllowed = false;
      await this.records.amend(name, (before) => {
        isAllowed = this.holderOf(before) === expected;
        if (!isAllowed) return before;
        return keeps ? Buffer.from(`${token} ${this.now() + this.time}`) : undefined;
      });
      return isAllowed;
    };
    if (!(await hold(undefined, true))) return undefined;
    const renew = (): Promise<boolean> => hold(token, true);
    return renewedLease(this.time, renew, () => hold(token, false));
  }

  async isHeld(name: string): Promise<boolean> {
    return this.holderOf(await this.records.read(name)) !== undefined;
  }

  private holderOf(record: Buffer | undefined): string | undefined {
    const [token, until] = String(record).split(" ");
    return Number(until) > this.now() ? token : undefined;
  }
}
