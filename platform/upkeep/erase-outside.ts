import { closing } from "../../core/closing.js";
import { Graph } from "../../graph-store/graph.js";
import { Store } from "../../graph-store/store.js";
import { Erasures } from "../../loaders/erasure/erasures.js";
import { withLease } from "../../storage/leases.js";
import { withLedger } from "../../storage/ledger/open-ledger.js";
import { ServedStore } from "../../storage/served/served-store.js";
import { eraseServed, sweepServed } from "../../storage/served/upkeep.js";
import { checkpointDirectory } from "../../training/checkpoint.js";
import { DEFAULT_MODELS } from "../../training/registry/registry.js";
import { DEFAULT_DATA } from "../queue/site.js";
import { Pass, type PassResult } from "./pass.js";

/** Where a site keeps things. Each has the default that it has everywhere else. */
export interface Places {
  store?: string;
  models?: string;
  params?: string;
  checkpoints?: string;
  data?: string;
}

async function runPass(pass: Pass, places: Places, sweep: number | undefined): Promise<void> {
  const { erasures } = pass;
  const { models = DEFAULT_MODELS, data = DEFAULT_DATA, params } = places;
  // A place that cannot be reached keeps no other from its turn. Their modules are heavy, and most sites erase nobody.
  const within = (what: string, work: () => Promise<unknown>, identity?: string): Promise<void> =>
    pass.visit(what, identity, () => work().then(() => false));
  const { address } = erasures.graph.store;
  await within("the experiments", () => withLedger(address, (ledger) => ledger.purge()), "ledger");
  // A server may have been writing a list while the last pass ran, so each sweep brings another look.
  await pass.visit("what was served", sweep, () =>
    ServedStore.use(
      address,
      async (served) => (await eraseServed(served, (type, id) => erasures.hasId(type, id))) && "rewritten",
    ),
  );
  await within("the console's data", async () => (await import("./console-data.js")).eraseFromData(pass, data));
  // The sources of new versions come before the versions.
  await within("the checkpoints", async () =>
    (await import("./checkpoints.js")).eraseFromCheckpoints(pass, checkpointDirectory(places)),
  );
  if (params !== undefined)
    await pass.visit("the parameter store", undefined, async () => {
      const runs = await (await import("../../tasks/rank/stream/erasure.js")).eraseFromParams(erasures, params);
      return runs.length > 0 && "rewritten";
    });
  await within("the registry", async () => (await import("./models.js")).eraseFromModels(pass, models));
}

/** Takes everyone whom the store has erased out of the other places. One process at a time does so. It also deletes what was served, once that has expired. */
export function eraseOutside(places: Places, clean: readonly string[] = []): Promise<PassResult> {
  return Store.use(places.store, async (store) => {
    const nothing = { changed: [], left: [], clean: [] };
    if (!(await store.pointer())) return nothing;
    // A failure here must not keep anyone from being erased. The pass meets its cause again, and reports it.
    const sweep = await ServedStore.use(store.address, sweepServed).catch(() => undefined);
    return closing(Graph.open(store, "writer"), async (graph) => {
      const pass = new Pass(await Erasures.read(graph), clean);
      if (pass.erasures.isEmpty) return nothing;
      await withLease(store.engine.leases, "erasure", () => runPass(pass, places, sweep));
      return pass.result;
    });
  });
}
