/** A category, a text or tokens, as a bag of terms with TF-IDF weights whose squares sum to 1. */

import { z } from "zod";
import type { AttributeValue } from "../../core/schema.js";
import type { Matrix } from "../../tensor/matrix.js";
import { topSingularVectors } from "../../tensor/subspace.js";
import { stackBags } from "../bags.js";
import { commonTerms } from "../common-terms.js";
import { termsOf } from "../terms.js";
import { DENSE_WIDTH, type Entries, extractor } from "./extractor.js";

export interface Vocabulary {
  /** The commonest first. */
  terms: string[];
  /** Each term's inverse document frequency. */
  rarity: Float32Array;
  projection?: Matrix;
}

function* termsOfEach(documents: readonly (readonly string[])[]): Generator<string> {
  for (const document of documents) yield* new Set(document);
}

function weigher({ terms, rarity }: Vocabulary): (document: readonly string[]) => Entries {
  const ids = new Map(terms.map((term, at) => [term, at]));
  // Zeros between documents.
  const counts = new Int32Array(terms.length);
  return (document) => {
    const found: number[] = [];
    for (const term of document) {
      const id = ids.get(term);
      if (id !== undefined && counts[id]++ === 0) found.push(id);
    }
    const values: number[] = [];
    let squares = 0;
    for (const id of found) {
      const weight = counts[id] === 1 ? rarity[id] : (1 + Math.log(counts[id])) * rarity[id];
      values.push(weight);
      squares += weight * weight;
      counts[id] = 0;
    }
    const length = Math.sqrt(squares);
    for (let at = 0; at < values.length; at++) values[at] /= length;
    return { ids: found, values };
  };
}

export const tfidf = extractor({
  options: {
    as: z.enum(["text", "tokens", "category"]).default("text"),
    // A term that only one row has says nothing about any other.
    min_count: z.int().min(1).default(2),
    size: z.int().min(1).max(1_000_000).default(50_000),
  },
  reads: ({ as }, name) => [{ name, kind: as }],
  async fit(values, { as, min_count, size }, { seed, isForDenseRows }): Promise<Vocabulary> {
    const documents = values.map((value) => termsOf(as, value as AttributeValue));
    const kept = commonTerms(termsOfEach(documents), min_count, size);
    const rarity = Float32Array.from(kept, ([, count]) => 1 + Math.log((1 + documents.length) / (1 + count)));
    const vocabulary = { terms: kept.map(([term]) => term), rarity };
    if (!isForDenseRows || as === "category" || kept.length <= DENSE_WIDTH) return vocabulary;
    const { csr, weights } = stackBags(documents.map(weigher(vocabulary)), kept.length);
    // Topics, as in latent semantic analysis.
    const projection = await topSingularVectors(csr, weights, { count: DENSE_WIDTH, rounds: 6, seed });
    return { ...vocabulary, projection };
  },
  build({ as }, vocabulary) {
    const weigh = weigher(vocabulary);
    return {
      kind: "bag",
      size: vocabulary.terms.length,
      dense: vocabulary.projection ?? "first",
      extract: ([value]) => (value === null ? null : weigh(termsOf(as, value as AttributeValue))),
    };
  },
});
