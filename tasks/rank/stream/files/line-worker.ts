/** The thread of `plain-records.ts`. Given the number of a free block, it fills that block with the next lines. */
import { fstatSync, openSync, readSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { loadAddon } from "../../../../tensor/cpu/addon.js";

export interface Block {
  bytes: Uint8Array;
  hashes: Int32Array;
  /** NaN for an empty cell. */
  numbers: Float64Array;
  labels: Float32Array;
  /** Where each line ends among `bytes`. */
  ends: Int32Array;
}

export interface Order {
  path: string;
  separator: number;
  roles: Int32Array;
  /** How many keys a row has, and how many numbers. */
  width: number;
  numberCount: number;
  /** Whether the job says that the point is the decimal mark. */
  isPointGiven: boolean;
  blocks: Block[];
}

/** With a count of 0, it has met the file's end, or else a line that is not plain. */
export interface Report {
  block: number;
  count: number;
  isLast: boolean;
}

/** The addon reads this far past the text. */
const SLACK = 16;
const NEWLINE = 10;

const { path, separator, roles, width, numberCount, isPointGiven, blocks } = workerData as Order;
const addon = loadAddon();
const file = openSync(path, "r");
const { size } = fstatSync(file);

readSync(file, blocks[0].bytes, { position: 0 });
// With no line end that it knows, it starts at the header, which is not plain.
let position = /^[^\r\n]*\r?\n/.exec(Buffer.from(blocks[0].bytes).toString("latin1"))?.[0].length ?? 0;

const points = new Int32Array(2);
let isPointDecimal = isPointGiven;

parentPort?.on("message", (block: number) => {
  const { bytes, hashes, numbers, labels, ends } = blocks[block];
  let length = readSync(file, bytes, { length: bytes.length - SLACK - 1, position });
  if (length > 0 && position + length === size && bytes[length - 1] !== NEWLINE) bytes[length++] = NEWLINE;
  const text = bytes.subarray(0, length + SLACK);
  addon?.hashLines(text, separator, roles, width, numberCount, hashes, numbers, labels, ends.fill(0), points);
  const [doubts, proofs] = points;
  isPointDecimal ||= proofs > 0;
  // Until another number shows what 1.234 means, only the parser, which surveys the whole file, can tell.
  const count = doubts > 0 && !isPointDecimal ? 0 : ends.findLastIndex((end) => end > 0) + 1;
  position += ends[count - 1] ?? 0;
  parentPort?.postMessage({ block, count, isLast: position >= size } satisfies Report);
});
