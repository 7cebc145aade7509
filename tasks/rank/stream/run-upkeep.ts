/** A run may go on for months. It moves to each new generation of its store, and forgets whom the store erases. */
import { closingOnFailure } from "../../../core/closing.js";
import { noticeOutage } from "../../../core/progress.js";
import { type Graph, openGraph } from "../../../graph-store/graph.js";
import { Erasures } from "../../../loaders/erasure/erasures.js";
import type { SparseStore } from "../../../training/sparse/contract.js";
import type { TrainOptions } from "../../train-options.js";
import type { Inputs } from "../inputs.js";
import { eraseFromRun } from "./erasure.js";
import type { Journal } from "./journal.js";
import type { RunPlan } from "./run.js";

export class RunUpkeep {
  private opened?: Graph;

  constructor(
    private readonly given: Graph,
    private readonly run: { journal: Journal; plan: RunPlan; store: SparseStore; inputs: Inputs },
    private readonly options: TrainOptions,
  ) {}

  get graph(): Graph {
    return this.opened ?? this.given;
  }

  /** Call it between batches, before anything is saved. Learning goes on while the store is out of reach. */
  async catchUp(): Promise<void> {
    try {
      await this.moveOver();
      const { journal, plan, store } = this.run;
      const { graph } = this;
      if (graph.exists && (await eraseFromRun(await Erasures.read(graph), plan, store)))
        await journal.withExportLock(({ save }) => save(0));
    } catch (error) {
      noticeOutage(error, this.options.progress);
    }
  }

  async close(): Promise<void> {
    await this.opened?.close();
  }

  private async moveOver(): Promise<void> {
    const { store, generation } = this.graph;
    const pointer = await store.pointer("reader");
    if (!pointer || pointer.generation === generation) return;
    const next = await openGraph(store.address);
    await closingOnFailure(next, () => this.run.inputs.moveTo(next, this.options));
    const last = this.opened;
    this.opened = next;
    await (last ? last.close() : this.options.onGraphLeft?.());
  }
}
