import { largest, range } from "../../core/arrays.js";
import type { Relation } from "../../core/schema.js";
import type { Side } from "../../gnn/towers/metapaths.js";
import { momentAt } from "../../graph-store/edge-lists.js";
import type { Visibility } from "../../sampling/sample-spec.js";
import type { Matrix } from "../../tensor/matrix.js";
import { type Rotation, rotate, rotationOf } from "../../tensor/rotation.js";
import type { EmbeddingChannel } from "../recall/channels/embedding.js";
import type { RecallModel } from "../recall/model.js";
import type { Embeddings } from "./graph-reader.js";

const ANCHORS = 2000;

const networkOf = ({ set }: RecallModel): EmbeddingChannel => set.network as EmbeddingChannel;

/** The rotation that brings one model's commonest items closest to another's. */
export async function rotationOnto(from: RecallModel, onto: RecallModel): Promise<Rotation | undefined> {
  const items = from.set.catalogue
    .itemsOf(largest(from.state.counts.degrees, ANCHORS))
    .filter((item) => item >= 0 && onto.set.catalogue.rowOf(item) >= 0);
  if (items.length === 0) return undefined;
  const vectorsIn = (model: RecallModel): Promise<Matrix> =>
    networkOf(model).vectorsOf(model.set.catalogue.slotsOf(items));
  const mine = await vectorsIn(from);
  const theirs = await vectorsIn(onto);
  const pairs = Array.from(items, (_, row) => [mine.row(row), theirs.row(row)]);
  // The last column is an item's bias.
  return rotationOf(pairs, mine.columns - 1);
}

export class UnseenEmbeddings implements Embeddings {
  constructor(
    private readonly model: RecallModel,
    readonly hides: readonly Relation[],
    private readonly rotation?: Rotation,
  ) {}

  async embeddings(side: Side, nodes: Int32Array, visibility: Visibility): Promise<Matrix> {
    const vectors = await (side === "user"
      ? this.model.embeddings(side, nodes, visibility)
      : this.ofItems(nodes, visibility));
    if (this.rotation) rotate(vectors, this.rotation);
    return vectors;
  }

  /** A server embeds an item that had no event in training from its edges of today, which would have the sample's own. */
  private async ofItems(items: Int32Array, visibility: Visibility): Promise<Matrix> {
    const { catalogue } = this.model.set;
    const network = networkOf(this.model);
    const rows = items.map((item) => catalogue.rowOf(item));
    const vectors = await network.vectorsOf(rows.map((row) => Math.max(0, row)));
    const fresh = range(0, items.length).filter((at) => rows[at] < 0 || network.runner.towers.unseen?.[rows[at]] === 1);
    if (fresh.length === 0) return vectors;
    const before = Float64Array.from(fresh, (at) => momentAt(visibility.before ?? Number.POSITIVE_INFINITY, at));
    const nodes = fresh.map((at) => items[at]);
    const embedded = await network.runner.embed({ side: "item", nodes, visibility: { ...visibility, before } });
    for (const [row, at] of fresh.entries()) vectors.row(at).set(embedded.row(row));
    return vectors;
  }
}
