/** Erasure in a directory of checkpoints, which also has streams' malformed samples. */
import { open, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { namesIn, removeDrafts } from "../../core/atomic-file.js";
import { closing } from "../../core/closing.js";
import type { Erasures } from "../../loaders/erasure/erasures.js";
import { mentionsErased } from "../../loaders/erasure/quotations.js";
import { rawLines } from "../../loaders/erasure/table-rewrite.js";
import { DirectoryLeases } from "../../storage/directory/leases.js";
import { eraseFromCheckpoint } from "../../tasks/rank/stream/erasure.js";
import { graphIdentity } from "../../tasks/resuming.js";
import { digest, fingerprintOf } from "../../training/checkpoint.js";
import { InUse, type Pass } from "./pass.js";

/** With a number after it, it is one that a job has set aside. */
const OF_STREAM = /^(.*\.stream\.checkpoint)(\.\d+)?$/;
/** A job that is running writes its checkpoint far more often. */
const ABANDONED = 3_600_000;

async function eraseFromStream(erasures: Erasures, directory: string, name: string): Promise<"rewritten" | false> {
  const path = join(directory, name);
  if (!name.endsWith(".checkpoint")) return (await eraseFromCheckpoint(erasures, path)) && "rewritten";
  const lease = await new DirectoryLeases(directory).tryAcquire(name);
  try {
    if (lease) await removeDrafts(directory, name);
    if (!(await eraseFromCheckpoint(erasures, path, { onlyLooks: !lease }))) return false;
    if (lease) return "rewritten";
    throw new InUse("Its job is running, and drops them at its next checkpoint.");
  } finally {
    await lease?.release();
  }
}

/**
 * A batch job's checkpoint has rows for people, and no ids to find them by. One of a job on the graph cannot be resumed
 * once the graph has changed. A ranker's can, so it goes only if it has not been written since the erasure.
 */
async function removeIfOutdated({ graph, time }: Erasures, path: string): Promise<"removed" | false> {
  const stored = (await fingerprintOf(path)).graph;
  const isOutdated =
    stored === digest(false) ? (await stat(path)).mtimeMs < time : stored !== digest(await graphIdentity(graph));
  if (isOutdated) await rm(path, { force: true });
  return isOutdated && "removed";
}

/** Each line is overwritten with spaces where it lies, since jobs may be adding to the file. */
async function blankDeadLetters(erasures: Erasures, path: string): Promise<"rewritten" | false> {
  let position = 0;
  let isChanged = false;
  return closing(open(path, "r+"), async (file) => {
    for await (const lines of rawLines(path)) {
      for (const line of lines) {
        const text = Buffer.from(line, "latin1").toString().trim();
        const { sample, reason } =
          line.endsWith("\n") && text !== "" ? JSON.parse(text) : ({} as Record<string, unknown>);
        if (mentionsErased(erasures, JSON.stringify([sample, reason]))) {
          await file.write(" ".repeat(line.length - 1), position);
          isChanged = true;
        }
        position += line.length;
      }
    }
    await file.sync();
    return isChanged && "rewritten";
  });
}

export async function eraseFromCheckpoints(pass: Pass, directory: string): Promise<void> {
  const { erasures } = pass;
  for (const name of await namesIn(directory)) {
    const path = join(directory, name);
    const written = (await stat(path).catch(() => undefined))?.mtimeMs;
    if (written === undefined) continue;
    if (name.startsWith(".draft-")) {
      if (Date.now() - written > ABANDONED) await rm(path, { force: true });
    } else if (OF_STREAM.test(name)) await pass.visit(path, written, () => eraseFromStream(erasures, directory, name));
    else if (name.endsWith(".checkpoint")) await pass.visit(path, written, () => removeIfOutdated(erasures, path));
    else if (name.endsWith(".dead-letter.jsonl"))
      await pass.visit(path, written, () => blankDeadLetters(erasures, path));
  }
}
