import { expect, test } from "vitest";
import { GRAPH_YAML } from "../../../examples/video-site.js";
import { trainRecall } from "../../../index.js";
import { eventHoldout, trainWithCut } from "../../../tasks/feed/holdout.js";
import { tryAfter } from "../../../tasks/feed/trial.js";
import { rescaled } from "../../../tasks/recall/blend/blend.js";
import { readSample } from "../../../tasks/recall/event-log.js";
import { Z_95 } from "../../../tasks/recall/scorecard.js";
import { JOB, siteOf } from "./site.js";

test("a ranker that only mends the blend that it learned on is not kept, however clear its lead there", async () => {
  // With no attributes, a ranker knows nothing that recall does not.
  const { graph } = await siteOf(undefined, 300, GRAPH_YAML.replace(/, features: {.*?}/g, ""));
  const recall = await trainRecall(graph, { target: JOB.target, channels: JOB.channels });
  const holdout = eventHoldout(recall, await readSample(recall.data.view, recall.behaviors, recall.data.seed, {}));
  const earlier = await trainWithCut(recall, holdout.cut, {});
  const { warm } = earlier.state.choosers;
  warm.blend = rescaled(warm.blend, { slope: -1, shift: 0 });
  const { judgement, ranker } = await tryAfter(earlier, { recall, holdout, source: "events", depth: 60, runtime: {} });
  const { lead } = judgement.results.all.ndcg;
  expect(lead.mean).toBeGreaterThan(Z_95 * lead.error);
  expect(judgement.servedLead.mean).toBeLessThan(judgement.servedLead.error);
  expect(judgement.isKept).toBe(false);
  expect(ranker).toBeUndefined();
  await earlier.close();
  await recall.close();
});
