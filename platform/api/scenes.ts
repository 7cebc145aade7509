import { z } from "zod";
import { range } from "../../core/arrays.js";
import { strictKeys } from "../../core/config-file.js";
import { nodeType, relationsOf } from "../../core/schema.js";
import { filterNames, scopedNames } from "../../graph-store/node-filter.js";
import { jsonCall } from "../../serving/http/api-calls.js";
import { cheapExpression } from "../../serving/requests.js";
import { ruleChangesWith } from "../../serving/rules/shapes.js";
import { hasItemVectors } from "../../tasks/recall/by-id.js";
import type { RecallModel } from "../../tasks/recall/model.js";
import type { Site } from "./site.js";

const named = { name: z.string().min(1).max(200) };

/** Changes to the rules of a scene's config. */
export const ruleChanges = strictKeys(ruleChangesWith(cheapExpression("truth")));

async function namesFor(model: RecallModel) {
  const { graph } = model.data;
  const { from, to } = model.target;
  const steps = relationsOf(graph.schema, from).filter((step) => step.to === to);
  const [user, item] = [from, to].map((type) => nodeType(graph.schema, type));
  const someUsers = await graph.idsOf(from, range(0, Math.min(20, graph.nodeCount(from))));
  return {
    user: { type: from, example: someUsers.find(Boolean) },
    item: { type: to, attributes: item.attributes.map(({ name }) => name) },
    expressions: [...filterNames(item).keys(), ...scopedNames("user", user).map(([name]) => name)],
    edges: steps.map(({ name }) => name),
    has_embeddings: hasItemVectors(model),
  };
}

export function scenesArea({ store, pool, handlers }: Site) {
  const { scenes, pipeline } = handlers.parts;
  return {
    list: jsonCall({
      summary: "Every scene, with the rules that are in force and those of the config.",
      needs: "read",
      request: strictKeys({}),
      handle: async () => {
        if (store.isUp) await store.unlessDown(() => scenes.refresh());
        return { scenes: scenes.list() };
      },
    }),
    names: jsonCall({
      summary: "The attributes and the edge types that a scene's rules can name.",
      needs: "read",
      request: strictKeys(named),
      async handle({ name }) {
        const [{ model }] = (await scenes.named(name)).recall;
        return (await pool.acquire(model)).releasing(async (served) =>
          store.unlessDown(() => namesFor(served.needs("retriever", "a scene"))),
        );
      },
    }),
    save: jsonCall({
      summary: "Changes a scene's rules on every server of the store. `saved` is that of the rules which they replace.",
      needs: "admin",
      request: strictKeys({ ...named, rules: ruleChanges, saved: z.string().max(40).optional() }),
      async handle({ name, rules, saved }) {
        const absent = await pipeline.check(await scenes.draft(name, rules), "");
        await store.unlessDown(() => scenes.save(name, rules, saved));
        return { scene: scenes.summaryOf(name), unknown_pins: absent };
      },
    }),
  };
}
