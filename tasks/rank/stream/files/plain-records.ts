/**
 * A log of ids, numbers and a label of 0 or 1 is the largest kind, and a parser would take longer over it than learning
 * does. So its lines go straight to keys, on another thread, for as long as they are plain.
 */
import { on } from "node:events";
import { onDisk } from "../../../../core/s3/staging.js";
import { startWorker } from "../../../../core/thread.js";
import type { RawValue } from "../../../../features/extractors/extractor.js";
import { findColumn, hasColumn } from "../../../../loaders/tables/column-names.js";
import { readHead } from "../../../../loaders/tables/csv-head.js";
import { findLayout } from "../../../../loaders/tables/csv-layout.js";
import { isDelimitedText } from "../../../../loaders/tables/files.js";
import { statOf } from "../../../../loaders/tables/listing.js";
import { partitionsOf } from "../../../../loaders/tables/table-file.js";
import { loadAddon } from "../../../../tensor/cpu/addon.js";
import type { Intake } from "../intake.js";
import type { Block, Order, Report } from "./line-worker.js";
import type { Records } from "./records.js";

/** A smaller file is not worth a thread. */
const LEAST_BYTES = 1 << 20;
const BLOCK_BYTES = 1 << 20;
const BLOCK_KEYS = 1 << 17;
const BLOCKS = 3;
const UNREAD = -1;
const LABEL = -2;
const FIRST_NUMBER = -3;
const ALSO_NUMBER = 1 << 16;

function blockOf(rows: number, width: number, numberCount: number): Block {
  const shared = (bytes: number): SharedArrayBuffer => new SharedArrayBuffer(bytes);
  return {
    bytes: new Uint8Array(shared(BLOCK_BYTES)),
    hashes: new Int32Array(shared(8 * rows * width)),
    numbers: new Float64Array(shared(8 * rows * numberCount)),
    labels: new Float32Array(shared(4 * rows)),
    ends: new Int32Array(shared(4 * rows)),
  };
}

/** The cells of a line whose quotes only wrap cells. */
function cellsOf(line: string, separator: string): string[] {
  const parts = line.replace(/\r?\n$/, "").split('"');
  return parts
    .map((part, at) => (at % 2 === 0 ? part.replaceAll(separator, "\n") : part))
    .join("")
    .split("\n");
}

/** It gives "end" if it has read the whole file. `hashed` are the columns that nothing needs as text. */
export async function* plainRecords(
  path: string,
  { reader: { inputs, label }, features: { plainColumns } }: Intake,
  hashed: readonly number[],
): AsyncGenerator<Records | "end"> {
  const { given, state } = inputs;
  const width = plainColumns.length;
  const numeric = [...given.keys()].filter((at) => given[at].kind === "number" && !plainColumns.includes(at));
  const isPlainJob =
    !inputs.usesGraph &&
    hashed.length + numeric.length === given.length &&
    width === hashed.length &&
    given.length < ALSO_NUMBER / 2 &&
    (numeric.length === 0 || state.reading.decimal !== ",") &&
    label?.objective === "binary" &&
    state.roles.weight === undefined &&
    state.reading.where === undefined &&
    !state.reading.missing?.length;
  if (!isPlainJob || !isDelimitedText(path) || !loadAddon() || (await statOf(path)).size < LEAST_BYTES) return;
  const names = [...given.map(({ name }) => name), label.name];
  if (partitionsOf(path).some((name) => hasColumn(names, name))) return;
  const head = await readHead(path, state.reading);
  const { header, separator, skip } = findLayout(path, head, names, state.reading.header);
  if (skip !== 1 || !/^[^ ]$/.test(separator)) return;
  const columns = names.map((name) => findColumn(header, name, path));
  if (columns.indexOf(columns[given.length]) < given.length || header.some((name) => /[\r\n]/.test(name))) return;
  if ([hashed, numeric].some((some) => new Set(some.map((at) => columns[at])).size < some.length)) return;
  const roles = new Int32Array(header.length).fill(UNREAD);
  for (const [place, at] of plainColumns.entries()) roles[columns[at]] = place;
  // A column of whole numbers is read both ways.
  for (const [place, at] of numeric.entries()) {
    const role = roles[columns[at]];
    roles[columns[at]] = role === UNREAD ? FIRST_NUMBER - place : role + ALSO_NUMBER * (place + 1);
  }
  roles[columns[given.length]] = LABEL;
  const rows = Math.ceil(BLOCK_KEYS / given.length);
  const blocks = Array.from({ length: BLOCKS }, () => blockOf(rows, width, numeric.length));
  const usual = {
    rows: Array.from({ length: rows }, () =>
      new Array<number | null>(numeric.length > 0 ? given.length : 0).fill(null),
    ),
    weights: new Float32Array(rows).fill(1),
    groups: new Int32Array(rows),
  };
  const worker = startWorker("#line-worker", {
    path: onDisk(path),
    separator: separator.charCodeAt(0),
    roles,
    width,
    numberCount: numeric.length,
    isPointGiven: state.reading.decimal === ".",
    blocks,
  } satisfies Order);
  try {
    for (const at of blocks.keys()) worker.postMessage(at);
    for await (const [{ block, count, isLast }] of on(worker, "message") as AsyncIterable<[Report]>) {
      if (count === 0) return isLast ? yield "end" : undefined;
      const { bytes, hashes, numbers, labels, ends } = blocks[block];
      const wholeRow = (at: number): RawValue[] => {
        const cells = cellsOf(Buffer.from(bytes.subarray(ends[at - 1] ?? 0, ends[at])).toString(), separator);
        return given.map((_, place) => {
          const text = cells[columns[place]].trim() || null;
          return text !== null && numeric.includes(place) ? Number(text) : text;
        });
      };
      yield {
        count,
        faults: new Map(),
        async read() {
          for (let row = 0, next = 0; row < count; row++)
            for (let place = 0; place < numeric.length; place++, next++)
              usual.rows[row][numeric[place]] = Number.isNaN(numbers[next]) ? null : numbers[next];
          return { chunk: { ...usual, hashes, labels, wholeRow }, placeOf: (at) => at };
        },
        describe: (at) => ({ place: { record: at + 1 }, sample: wholeRow(at) }),
      };
      worker.postMessage(block);
    }
  } finally {
    await worker.terminate();
  }
}
