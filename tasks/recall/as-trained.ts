import type { Cut } from "../../sampling/sample-spec.js";
import { ChannelSet } from "./channel-set.js";
import { EmbeddingChannel } from "./channels/embedding.js";
import type { RecallModel } from "./model.js";

/** The model's channels as they were when it was trained. Items that came later are known by what they had then. */
export async function asTrained({ data, behaviors, state, set: live, indexes }: RecallModel): Promise<ChannelSet> {
  const { catalogue } = live;
  const set = new ChannelSet(data, behaviors, state, catalogue, indexes);
  const nodes = catalogue.newcomers();
  const before = state.counts.horizon;
  const describedAt = new Float64Array(nodes.length).fill(Number.POSITIVE_INFINITY);
  for (const embedder of set.embedders) {
    const vectors = await (embedder instanceof EmbeddingChannel
      ? embedder.runner.embed({ side: "item", nodes, visibility: { before }, describedAt })
      : embedder.embedItems(nodes, () => {}));
    embedder.vectors.admit(catalogue.slotsOf(nodes), vectors, new Int32Array(0));
  }
  return set;
}

/**
 * The model's channels as they would be served if the hidden edges had not come. A server embeds a new item from its latest
 * users, who are just those that a test asks about, so the model's own vectors of such items are replaced.
 */
export async function withoutEdges(model: RecallModel, visibility: Pick<Cut, "hidden">): Promise<ChannelSet> {
  await model.refresh();
  const { network, catalogue } = model.set;
  if (network && network.vectors.laterSlots.length > 0) {
    const slots = network.vectors.laterSlots;
    const vectors = await network.runner.embed({ side: "item", nodes: catalogue.itemsOf(slots), visibility });
    network.vectors.admit(slots, vectors, new Int32Array(0));
  }
  return model.set.without(visibility);
}
