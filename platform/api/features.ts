import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { jsonCall } from "../../serving/http/api-calls.js";
import type { Versioned } from "../../serving/messages.js";
import {
  type CatalogueColumn,
  graphColumns,
  rankerColumns,
  SAMPLE_NODES,
  storedAttributes,
} from "../inspect/catalogue.js";
import type { Site } from "./site.js";

interface ModelFeatures extends Versioned {
  task: string;
  columns: CatalogueColumn[];
  /** For a ranker: the samples that it learned from, when its served rows begin, and whether those are one worker's of several. */
  ranker?: { samples: number; since?: string; one_worker: boolean };
}

export function featuresArea({ store, pool, isWorker }: Site) {
  const attributes = jsonCall({
    summary: `The coverage and spread of each stored attribute, over up to ${SAMPLE_NODES} nodes of each type.`,
    needs: "read",
    request: strictKeys({}),
    limit: 4,
    handle: async () => ({ types: store.graph.value.exists ? await store.withGraph(storedAttributes) : [] }),
  });
  const model = jsonCall({
    summary: "A model's columns, with their spread in training and now, and the drift between the two.",
    needs: "read",
    request: strictKeys({ model: z.string().min(1).max(200) }),
    limit: 4,
    handle: async (request) =>
      (await pool.acquire(request.model)).releasing(
        async ({ label, recent, open: { task, model } }): Promise<ModelFeatures> => {
          const { data, rowScorer } = model;
          if (!rowScorer)
            return { ...label, task, columns: data ? await store.unlessDown(() => graphColumns(data)) : [] };
          const { since, profiles } = recent?.read() ?? {};
          return {
            ...label,
            task,
            columns: rankerColumns(rowScorer.inputs.state.plan, profiles),
            ranker: {
              samples: rowScorer.evaluation.rows,
              since: since ? new Date(since).toISOString() : undefined,
              one_worker: isWorker,
            },
          };
        },
      ),
  });
  return { attributes, model };
}
