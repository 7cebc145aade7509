/** Merges run on threads of low priority. */
import { answerCalls, giveWay, Thread } from "../../core/thread.js";
import { type MergePlan, mergeDirectory } from "./merger.js";

const MODULE = "#merge-thread";
/** A busy writer needs a merge every few seconds, and a thread costs a tenth of a second to start. */
const IDLE_TIME = 20_000;

const idle = new Map<Thread<MergePlan>, NodeJS.Timeout>();

export async function mergeInBackground(plan: MergePlan): Promise<void> {
  const [thread = new Thread<MergePlan>(MODULE)] = idle.keys();
  clearTimeout(idle.get(thread));
  idle.delete(thread);
  await thread.call(plan).finally(() => {
    idle.set(thread, setTimeout(() => idle.delete(thread) && thread.close(), IDLE_TIME).unref());
  });
}

answerCalls(MODULE, (plan: MergePlan) => {
  giveWay();
  return mergeDirectory(plan);
});
