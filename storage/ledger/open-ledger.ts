import { closing } from "../../core/closing.js";
import { serverOption } from "../../core/controls.js";
import { isRedis } from "../is-redis.js";
import { EmbeddedLedger } from "./embedded-ledger.js";
import type { Ledger, LedgerName } from "./ledger.js";
import { RedisLedger } from "./redis-ledger.js";

/** `store` is the graph store's address. */
export async function openLedger(store: string, name: LedgerName = "experiments"): Promise<Ledger> {
  if (!isRedis(store, serverOption("store"))) return new EmbeddedLedger(store, name);
  const { RedisConnection } = await import("../redis/connection.js");
  return new RedisLedger(await RedisConnection.connect(store), name);
}

export const withLedger = <T>(store: string, work: (ledger: Ledger) => Promise<T>): Promise<T> =>
  closing(openLedger(store), work);
