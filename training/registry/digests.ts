/** SHA-256, without holding up a server that is loading a version. */
import { createHash } from "node:crypto";
import { readSync } from "node:fs";
import { open, stat } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { closing } from "../../core/closing.js";
import { answerCalls, giveWay, Thread } from "../../core/thread.js";

const MODULE = "#digests";
/** This many are hashed in a fifth of a millisecond. */
const CHUNK_BYTES = 2 ** 18;
/** A smaller file is hashed in a few milliseconds, and a thread takes longer to start. */
const THREAD_BYTES = 2 ** 22;

export async function digestOfBytes(bytes: Uint8Array): Promise<string> {
  const hash = createHash("sha256");
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
    hash.update(bytes.subarray(at, at + CHUNK_BYTES));
    await setImmediate();
  }
  return hash.digest("hex");
}

/** A stream would leave a buffer behind for each chunk, and those would have a server collect its whole heap again and again. */
function digestHere(path: string): Promise<string> {
  return closing(open(path), async ({ fd }) => {
    const hash = createHash("sha256");
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    for (let count = 1; count > 0; hash.update(chunk.subarray(0, count))) count = readSync(fd, chunk);
    return hash.digest("hex");
  });
}

export async function digestOfFile(path: string): Promise<string> {
  if ((await stat(path)).size < THREAD_BYTES) return digestHere(path);
  return closing(new Thread<string, string>(MODULE), (thread) => thread.call(path));
}

answerCalls(MODULE, (path: string) => {
  giveWay();
  return digestHere(path);
});
