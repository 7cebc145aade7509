import { mean, range } from "../../../core/arrays.js";
import type { Matrix } from "../../../tensor/matrix.js";
import type { Catalogue } from "../catalogue.js";
import type { Attended } from "../towers/attention.js";
import type { TowerRunner } from "../towers/runner.js";
import { type Reads, type Roots, WITHHELD } from "../towers/walks.js";
import {
  type Asked,
  type Asker,
  type Channel,
  type ChannelScores,
  filled,
  mapped,
  type Scores,
  type Signal,
} from "./channel.js";
import { type ItemVectors, SEARCH_DEPTH } from "./item-vectors.js";

/** A logit is read against the mean of this many of the best. */
const LEADERS = 10;
/** How far those lead the item of this rank says how sure the network is. */
const TAIL = 50;
const FLOOR = -40;

/** The items whose embeddings best match the user's. */
export class EmbeddingChannel implements Channel {
  readonly signals: Signal[];

  constructor(
    name: "gnn" | "dnn",
    readonly runner: TowerRunner,
    readonly vectors: ItemVectors,
    private readonly catalogue: Catalogue,
    /** What it may not read of a user. */
    private readonly withheld = 0,
  ) {
    this.signals = [
      { name, prior: 0.5 },
      { name: `${name}.lead`, isFree: true },
    ];
  }

  /** From their edges and attributes as they are. */
  embedItems(items: Int32Array, onReads?: (item: number, reads: Reads) => void): Promise<Matrix> {
    return this.runner.embed({ side: "item", nodes: items }, { onReads });
  }

  vectorsOf(slots: Int32Array): Promise<Matrix> {
    return this.vectors.gather(slots, (rest) => this.embedItems(this.catalogue.itemsOf(rest)));
  }

  /** The gates and attention of the pass that embeds one user. */
  attend(asker: Asker, isStored: boolean): Promise<Attended[]> {
    return this.runner.attend(this.rootsOf({ askers: [asker], visibility: {}, isStored }));
  }

  async ask(asked: Asked): Promise<(row: number) => ChannelScores> {
    const { askers } = asked;
    const depthOf = (row: number, least = SEARCH_DEPTH): number => least + Math.min(least, askers[row].barred.size);
    const wanted = this.vectors.isExact ? Math.max(SEARCH_DEPTH, asked.depth) : SEARCH_DEPTH;
    const depths = range(0, askers.length).map((row) => depthOf(row, wanted));
    const matches = await this.vectors.matching(depths, (sequel) => this.runner.embed(this.rootsOf(asked), { sequel }));
    return (row) => {
      const { barred } = askers[row];
      const { top, of, laterOf } = matches[row];
      const signals: ChannelScores["signals"] = (slots, tape) => {
        const logits = laterOf(slots, tape);
        const found = top(depthOf(row));
        const open: number[] = [];
        for (let at = 0; at < found.length && open.length <= TAIL; at++)
          if (!barred.has(found[at])) open.push(found[at]);
        const best = of(open.length > 0 ? new Int32Array(open) : found);
        const level = mean(best.subarray(0, LEADERS));
        const tail = best[Math.min(TAIL, best.length - 1)];
        return () => [mapped(logits(), (logit) => Math.max(FLOOR, logit - level)), filled(slots, level - tail)];
      };
      return { top, of, signals };
    };
  }

  async alike(basket: Int32Array): Promise<Scores> {
    return this.vectors.alike(await this.vectorsOf(basket));
  }

  private rootsOf({ askers, visibility, isStored }: Omit<Asked, "depth">): Roots {
    return {
      side: "user",
      nodes: Int32Array.from(askers, ({ user }) => Math.max(0, user)),
      // Towers with no layer for the history draw it as they draw any other path.
      histories: isStored && !this.runner.towers.plan.history ? undefined : askers.map(({ history }) => history),
      withheld: Uint8Array.from(askers, ({ user }) =>
        user < 0 ? WITHHELD.paths | WITHHELD.attributes : this.withheld,
      ),
      visibility,
    };
  }
}
