/** Where an experiment meets the server's models. */
import { badInput, GraphkinError } from "../../core/errors.js";
import { relation } from "../../core/schema.js";
import type { SceneParts } from "../../serving/scene-parts.js";
import type { ServedModel } from "../../serving/served-model.js";
import type { Caller } from "../../serving/stages.js";
import type { CheckedDefinition } from "./definition.js";

/** Has each variant answer a made-up user, so that one which cannot is found out before real users get it. */
export async function tryVariants(
  { scene, variants }: CheckedDefinition,
  { scenes, pipeline, calls }: SceneParts,
  caller: Caller,
): Promise<void> {
  const attempt = async (variant: CheckedDefinition["variants"][number]): Promise<void> => {
    const varied = await scenes.named(scene, variant);
    await pipeline.check(varied, "");
    const stages = calls.stagesFor(caller);
    // A scene hides its ranker's failure, and answers in recall's order.
    let cause: unknown = new GraphkinError("unavailable", "The store is out of reach.", "Try again shortly.");
    const predict: typeof stages.predict = (...request) =>
      stages.predict(...request).catch((error: unknown) => {
        cause = error;
        throw error;
      });
    const { reply } = await pipeline.run(varied, { scene, user: "a made-up user", top: 1 }, { ...stages, predict });
    if (reply.degraded) throw cause;
  };
  for (const variant of variants)
    await attempt(variant).catch((error: unknown) => {
      if (!(error instanceof GraphkinError)) throw error;
      const code = error.code === "not-found" || error.code === "incompatible" ? "bad-input" : error.code;
      throw new GraphkinError(code, `The variant ${variant.name} cannot answer. ${error.problem}`, error.remedy);
    });
}

/** The edge type that makes a user a returning one: the one given, or else the one that the model recommends. */
export function historyOf(served: ServedModel, given?: string): string {
  const { target, data } = served.needs("retriever", "a scene");
  const { name, from } = given ? relation(data.graph.schema, given) : target;
  if (from === target.from) return name;
  throw badInput(`The history ${name} starts at ${from}.`, `Name an edge type that starts at ${target.from}.`);
}
