import { poll } from "../core/waiting.js";
import type { Lease, Leases } from "./contract.js";

/** A lease that has just been taken on a server, where it lapses `time` milliseconds after its last renewal. */
export function renewedLease(time: number, renew: () => Promise<unknown>, letGo: () => Promise<unknown>): Lease {
  const timer = setInterval(async () => {
    if (!(await renew().catch(() => false))) lease.isLost = true;
  }, time / 5).unref();
  const lease = {
    isLost: false,
    async release(): Promise<void> {
      clearInterval(timer);
      // If the server is out of reach, it lapses by itself.
      await letGo().catch(() => {});
    },
  };
  return lease;
}

/** Waits for a lease, and calls `onWait` once if another has it. */
export function acquire(leases: Leases, name: string, onWait?: () => void): Promise<Lease> {
  return poll(async (attempt) => {
    const lease = await leases.tryAcquire(name);
    if (!lease && attempt === 1) onWait?.();
    return lease;
  }, 50);
}

export async function withLease<T>(
  leases: Leases,
  name: string,
  work: (lease: Lease) => Promise<T>,
  onWait?: () => void,
): Promise<T> {
  const lease = await acquire(leases, name, onWait);
  return work(lease).finally(() => lease.release());
}
