/** The store's upkeep, which has a thread of its own so that it keeps no request or message waiting. */
import { answerCalls, giveWay } from "../../core/thread.js";
import { maintainStore } from "../../graph-store/maintenance/maintain.js";
import { Store } from "../../graph-store/store.js";
import { withLease } from "../../storage/leases.js";

/** One process at a time, since a second would only repeat the work. The purge of erased nodes is erase-everywhere.ts's. */
export function maintainAlone(address: string | undefined): Promise<void> {
  return Store.use(address, async (store) => {
    if (!(await store.pointer())) return;
    await withLease(store.engine.leases, "upkeep", () => maintainStore(address, { purge: false }));
  });
}

answerCalls("#upkeep-thread", (address: string | undefined) => {
  giveWay();
  return maintainAlone(address);
});
