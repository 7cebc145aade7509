/** `npm run bench:stream`: one-pass and distributed training. Sections: ftrl, numbers, models, memory, drift, workers, all-reduce, resume. */
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { Figures, wanted } from "./figures.js";
import { WORK } from "./places.js";
import { benchAllReduce, benchResume } from "./stream/all-reduce.js";
import { benchFtrl, benchMemory, benchModels, benchNumbers, benchStreamResume } from "./stream/files.js";
import { benchDrift, benchWorkers } from "./stream/kafka.js";

const figures = new Figures();
await mkdir(WORK, { recursive: true });
const directory = await mkdtemp(join(WORK, "stream-"));
try {
  if (wanted("ftrl")) await benchFtrl(figures, directory);
  if (wanted("numbers")) await benchNumbers(figures, directory);
  if (wanted("models")) await benchModels(figures, directory);
  if (wanted("memory")) await benchMemory(figures, directory);
  if (wanted("drift")) await benchDrift(figures, directory);
  if (wanted("workers")) await benchWorkers(figures, directory);
  if (wanted("all-reduce")) await benchAllReduce(figures);
  if (wanted("resume")) await benchResume(figures).then(() => benchStreamResume(figures, directory));
} finally {
  await rm(directory, { recursive: true, force: true });
}
figures.print();
