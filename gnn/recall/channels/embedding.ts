import { concatenate, largest, range } from "../../../core/arrays.js";
import type { Matrix } from "../../../tensor/matrix.js";
import type { ModelGraph } from "../../model-graph.js";
import type { Catalogue } from "../catalogue.js";
import { TowerRunner } from "../tower-runner.js";
import { Towers, type TowersState } from "../towers.js";
import { searchExactly, type VectorIndex } from "../vector-index.js";
import type { Asked, Channel, Scores } from "./channel.js";

export interface EmbeddingState {
  towers: TowersState;
  /** For each item's row. */
  vectors: Matrix;
}

/** Past this, a filter has turned down so much that reading every item is the quicker way. */
const MAX_INDEX_RESULTS = 4096;

/** The items whose embeddings best match the user's. */
export class EmbeddingChannel implements Channel {
  readonly signals;
  readonly runner: TowerRunner;
  /** For each of today's items. */
  readonly vectors: Matrix;
  /** The items that the index does not have, with their vectors. */
  private newcomers: { items: Int32Array; vectors: Matrix };

  constructor(
    data: ModelGraph,
    { towers, vectors }: EmbeddingState,
    private readonly catalogue: Catalogue,
    prior: number,
    private readonly index?: VectorIndex,
  ) {
    this.signals = [{ of: (logit: number) => logit, prior }];
    this.runner = new TowerRunner(data, new Towers(towers.plan, towers.weights));
    const isSame = catalogue.count === vectors.rows && catalogue.rows.every((row, item) => row === item);
    this.vectors = isSame ? vectors : vectors.pickRows(catalogue.rows.map((row) => Math.max(0, row)));
    // Until it is admitted, a newcomer matches nobody.
    for (const [item, row] of catalogue.rows.entries()) if (row < 0) this.vectors.row(item).fill(0).fill(-1e4, -1);
    this.newcomers = { items: new Int32Array(0), vectors: vectors.pickRows([]) };
  }

  /** Embeds items that were added after training, from their edges and attributes as they are now. */
  async admit(items: Int32Array): Promise<void> {
    const vectors = await this.runner.embed("item", items);
    for (const [at, item] of items.entries()) this.vectors.row(item).set(vectors.row(at));
    const all = Int32Array.from(new Set([...this.newcomers.items, ...items]));
    this.newcomers = { items: all, vectors: this.vectors.pickRows(all) };
  }

  async ask({ users, blinds }: Asked): Promise<Scores[]> {
    const queries = await this.runner.embed("user", users, blinds);
    return Array.from(users, (_, row) => this.matching(queries.row(row).slice()));
  }

  /** By cosine: the bias, which stands for popularity, is left out. */
  similarTo(item: number): Scores {
    return this.matching(this.vectors.row(item).slice().fill(0, -1));
  }

  dispose(): void {
    this.runner.towers.parameters.dispose();
  }

  private matching(query: Float32Array): Scores {
    const { values, columns } = this.vectors;
    const of = (items: Int32Array): Float32Array => {
      const scores = new Float32Array(items.length);
      for (let at = 0; at < items.length; at++) {
        let total = 0;
        for (let column = 0, cell = items[at] * columns; column < columns; column++)
          total += query[column] * values[cell++];
        scores[at] = total;
      }
      return scores;
    };
    const top = (count: number): Int32Array => {
      const { index, catalogue, newcomers } = this;
      const indexed =
        count <= MAX_INDEX_RESULTS &&
        index
          ?.search(query, count)
          .map((row) => catalogue.items[row])
          .filter((item) => item >= 0);
      if (!indexed)
        return count > MAX_INDEX_RESULTS
          ? largest(of(range(0, catalogue.count)), count)
          : searchExactly(this.vectors, query, count);
      const found = concatenate([
        indexed,
        searchExactly(newcomers.vectors, query, count).map((at) => newcomers.items[at]),
      ]);
      // The index may name items that are gone, and a short list would say that there are no more.
      if (found.length < Math.min(count, catalogue.count)) return top(2 * count).subarray(0, count);
      if (newcomers.items.length === 0) return found;
      return largest(of(found), count).map((at) => found[at]);
    };
    return { top, of };
  }
}
