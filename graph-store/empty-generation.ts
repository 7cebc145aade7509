import type { KeyValues } from "./key-values.js";
import { type GraphMeta, META_KEY } from "./tables.js";

export const NO_GENERATION = "none";

const NOTHING = { nodes: {}, edges: {} };
const META: GraphMeta = {
  schema: { nodes: [], edges: [] },
  built: 0,
  counts: NOTHING,
  loaded: {},
  sources: NOTHING,
  floors: NOTHING,
  lengths: {},
  retention: Number.MAX_SAFE_INTEGER,
};

/** What a store that has no graph reads as. Every write fails with `refusal`. */
export function emptyGeneration(refusal = new Error("There is no graph to write to.")): KeyValues {
  const refuse = (): Promise<never> => Promise.reject(refusal);
  return {
    generation: NO_GENERATION,
    get: async (_, keys) => keys.map((key) => (key.equals(META_KEY) ? Buffer.from(JSON.stringify(META)) : undefined)),
    range: async () => [],
    all: async () => [],
    tallies: async () => ({}),
    marks: async () => ({}),
    bytes: async () => 0,
    log: { read: async () => [], last: async () => undefined, append: refuse, trim: refuse, rewrite: refuse },
    commit: refuse,
    confirm: refuse,
    advance: refuse,
    async close() {},
  };
}
