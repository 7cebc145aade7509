import { workerData } from "node:worker_threads";
import { Mutex } from "../core/mutex.js";
import { answerCalls, Thread } from "../core/thread.js";
import { type GraphPin, openGraph } from "../graph-store/graph.js";
import { GraphView } from "./graph-view.js";
import type { SampledHop, SampleSpec } from "./sample-spec.js";
import { sampleHops } from "./sampler.js";

const MODULE = "#sampler-thread";

type Setup = Pick<GraphView, "plan" | "now" | "cut"> & { address: string; pin: GraphPin; cacheBytes: number };

/** Samples on a worker thread, in order. The hops are those that the view itself gives. */
export class SamplerThread extends Thread<SampleSpec, SampledHop[]> {
  constructor({ graph, plan, now, cut }: GraphView, cacheBytes: number) {
    super(MODULE, { address: graph.store.address, pin: graph.pin, plan, cacheBytes, now, cut } satisfies Setup);
  }

  sample({ seeds, hops, randomSeed, before, sharedBefore, hidden, edgeFeatures }: SampleSpec): Promise<SampledHop[]> {
    // A view of an array would be posted with the whole of its buffer.
    const copies = { seeds: seeds.slice(), before: typeof before === "object" ? before.slice() : before };
    return this.call({ ...copies, hops, randomSeed, sharedBefore, hidden, edgeFeatures });
  }
}

const turns = new Mutex();
let view: GraphView | undefined;

async function sample(spec: SampleSpec): Promise<SampledHop[]> {
  const { address, pin, plan, cacheBytes, now, cut }: Setup = workerData.setup;
  view ??= new GraphView(await openGraph(address, pin), plan, cacheBytes, now, cut);
  await view.graph.refresh();
  return sampleHops(view, spec);
}

function buffersOf(hops: SampledHop[]): ArrayBuffer[] {
  const arrays = hops.flatMap((hop) => [hop, ...hop.relations].flatMap(Object.values)).filter(ArrayBuffer.isView);
  return [...new Set(arrays.map(({ buffer }) => buffer as ArrayBuffer))];
}

answerCalls(
  MODULE,
  (spec: SampleSpec) => turns.run(() => sample(spec)),
  async () => view?.graph.close(),
  buffersOf,
);
