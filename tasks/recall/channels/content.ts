/** Items whose attributes and links are like those of the user's items. It needs no event of theirs. */
import { batches, concatenate, lengthOf } from "../../../core/arrays.js";
import { mix } from "../../../core/random.js";
import type { GraphDataset } from "../../../gnn/graph-dataset.js";
import { Csr } from "../../../tensor/csr.js";
import { Matrix } from "../../../tensor/matrix.js";
import type { Catalogue } from "../catalogue.js";
import { type Asked, type Channel, type ChannelScores, mapped, type Scores } from "./channel.js";
import { type ItemVectors, SEARCH_DEPTH } from "./item-vectors.js";
import { type Link, linkTerms } from "./links.js";

const WIDTH = 128;
/** A term is added to this many columns. A collision then makes two terms only a little alike. */
const COPIES = 4;
const NUMBER_WEIGHT = 0.3;
const READ_BATCH = 4096;
const BASKET = 30;
/** The blend also sees how alike an item is to the nearest of this many latest ones. */
const NEAREST = 3;
/** Each item counts for this much of the one after it. */
const RECENCY = 0.8;
/** Of items that are equally alike, the more popular comes first. */
const POPULARITY = 0.01;

/**
 * [items, WIDTH + 1]: a count sketch of each item's TF-IDF terms, numbers, vectors and links, of length 1, and a bias. It keeps
 * cosines, and unlike a projection on the top singular vectors, it keeps the rare terms, which say the most.
 */
export async function contentVectors(
  data: GraphDataset,
  type: string,
  items: Int32Array,
  { links = [], degrees, before }: { links?: readonly Link[]; degrees?: Float32Array; before?: number },
): Promise<Matrix> {
  const vectors = new Matrix(items.length, WIDTH + 1);
  for (const [batch, offset] of batches(items, READ_BATCH)) {
    const { sparse, dense, groups } = await data.inputs.content(type, batch);
    const linked = await Promise.all(links.map((link) => linkTerms(data, link, batch, before)));
    const numbers = new Set(groups.flatMap(({ kind, start }) => (kind === "number" ? [start] : [])));
    for (let row = 0; row < batch.length; row++) {
      const vector = vectors.row(offset + row);
      const add = (term: number, amount: number): void => {
        for (let copy = 0; copy < COPIES; copy++) {
          const bits = mix(copy, term);
          vector[(bits >>> 1) % WIDTH] += bits & 1 ? amount : -amount;
        }
      };
      const { offsets, indexes } = sparse.csr;
      for (let at = offsets[row]; at < offsets[row + 1]; at++)
        add(indexes[at], sparse.weights.values[at] * (numbers.has(indexes[at]) ? NUMBER_WEIGHT : 1));
      for (const { isDense, start, width } of groups)
        for (let at = start; isDense && at < start + width; at++)
          add(-1 - at, dense.values[row * dense.columns + at] / Math.sqrt(width));
      for (const { ids, values } of linked.map((terms) => terms[row]))
        for (let at = 0; at < ids.length; at++) add(-1 - dense.columns - ids[at], values[at]);
      const length = lengthOf(vector) || 1;
      for (let at = 0; at < WIDTH; at++) vector[at] /= length;
      vector[WIDTH] = Math.log1p(degrees?.[batch[row]] ?? 0);
    }
  }
  return vectors;
}

const positive = (cosine: number): number => Math.max(0, cosine);

/** From the cosines with the profile, and with each of the latest items. */
function signalsOf(whole: Float32Array, near: readonly Float32Array[]): Float32Array[] {
  const nearest = new Float32Array(whole.length);
  for (const each of near) for (let at = 0; at < nearest.length; at++) nearest[at] = Math.max(nearest[at], each[at]);
  return [mapped(whole, positive), mapped(near[0] ?? nearest, positive), nearest];
}

export class ContentChannel implements Channel {
  readonly signals = [{ name: "content", prior: 1 }, { name: "content.last" }, { name: "content.nearest", prior: 0.5 }];

  constructor(
    private readonly data: GraphDataset,
    readonly vectors: ItemVectors,
    private readonly catalogue: Catalogue,
    private readonly links?: readonly Link[],
  ) {}

  embedItems(items: Int32Array): Promise<Matrix> {
    return contentVectors(this.data, this.catalogue.type, items, { links: this.links });
  }

  async ask({ askers }: Asked): Promise<(row: number) => ChannelScores> {
    const baskets = askers.map(({ slots }) => slots.subarray(0, BASKET));
    const all = await this.vectorsOf(concatenate(baskets));
    const starts = Csr.ofLists(baskets, 0).offsets;
    const profiles = new Matrix(askers.length, all.columns);
    const latest = askers.map(({ history }, row) => {
      const basket = Array.from(baskets[row], (_, at) => all.row(starts[row] + at).fill(0, -1));
      const profile = profiles.row(row);
      for (const [at, vector] of basket.entries()) {
        const weight = Math.sqrt(history.levels[at]) * (history.times ? RECENCY ** at : 1);
        for (let column = 0; column < profile.length; column++) profile[column] += weight * vector[column];
      }
      const length = lengthOf(profile);
      if (length > 0) profile.set(profile.map((value) => value / length).fill(POPULARITY, -1));
      return basket.slice(0, history.times ? NEAREST : 0);
    });
    const depths = Int32Array.from(askers, ({ barred }) => SEARCH_DEPTH + Math.min(SEARCH_DEPTH, barred.size));
    const matches = await this.vectors.matching(depths, () => profiles);
    return (row) => {
      const { top, of, laterOf } = matches[row];
      const signals: ChannelScores["signals"] = (slots, tape) => {
        const whole = laterOf(slots, tape);
        const near = latest[row].map((vector) => this.vectors.productsOf(vector, slots, tape));
        return () =>
          signalsOf(
            whole(),
            near.map((cosines) => cosines()),
          );
      };
      return {
        top: (count, among) => (lengthOf(profiles.row(row)) > 0 ? top(count, among) : new Int32Array(0)),
        of,
        signals,
      };
    };
  }

  async alike(basket: Int32Array): Promise<Scores> {
    return this.vectors.alike(await this.vectorsOf(basket));
  }

  private vectorsOf(slots: Int32Array): Promise<Matrix> {
    return this.vectors.gather(slots, (rest) => this.embedItems(this.catalogue.itemsOf(rest)));
  }
}
