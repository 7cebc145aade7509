/** Encoded training rows wait on disk, and come back in shuffled chunks, so that memory does not follow their number. */
import { type FileHandle, open } from "node:fs/promises";
import { deserialize, serialize } from "node:v8";
import { range } from "../core/arrays.js";
import type { Random } from "../core/random.js";
import { gatherSamples, type Layout, type Samples } from "../features/samples.js";
import { Csr } from "../tensor/csr.js";
import { Matrix } from "../tensor/matrix.js";
import { runsOf } from "../training/pairs.js";

export interface Labelled {
  samples: Samples;
  labels: Float32Array[];
  weights: Float32Array;
  /** A hash of each row's group. */
  groups: Int32Array;
}

export type Picks = (readonly [from: Labelled, row: number])[];

export function gatherLabelled(layout: Layout, labels: number, picks: Picks): Labelled {
  return {
    samples: gatherSamples(
      layout,
      picks.map(([{ samples }, row]) => [samples, row]),
    ),
    labels: Array.from(
      { length: labels },
      (_, at) => new Float32Array(picks.map(([from, row]) => from.labels[at][row])),
    ),
    weights: new Float32Array(picks.map(([{ weights }, row]) => weights[row])),
    groups: new Int32Array(picks.map(([{ groups }, row]) => groups[row])),
  };
}

export const rowsOf = (from: Labelled): Picks => Array.from(from.weights, (_, row) => [from, row] as const);

const PIECE_ROWS = 512;
/** This many pieces, from all over the table, are shuffled together. */
const CHUNK_PIECES = 64;

export interface Piece {
  start: number;
  bytes: number;
  rows: number;
}

export class Piles {
  private end = 0;

  private constructor(
    private readonly file: FileHandle,
    readonly layout: Layout,
    private readonly labels: number,
  ) {}

  static async create(path: string, layout: Layout, labels: number): Promise<Piles> {
    return new Piles(await open(path, "w+"), layout, labels);
  }

  async write(picks: Picks): Promise<Piece[]> {
    const pieces: Piece[] = [];
    for (let at = 0; at < picks.length; at += PIECE_ROWS) {
      const piece = gatherLabelled(this.layout, this.labels, picks.slice(at, at + PIECE_ROWS));
      const bytes = serialize(piece);
      await this.file.appendFile(bytes);
      pieces.push({ start: this.end, bytes: bytes.length, rows: piece.weights.length });
      this.end += bytes.length;
    }
    return pieces;
  }

  async read({ start, bytes }: Piece): Promise<Labelled> {
    const piece: Labelled = deserialize((await this.file.read(Buffer.allocUnsafe(bytes), 0, bytes, start)).buffer);
    const { numbers, entries, values } = piece.samples;
    const samples = {
      numbers: new Matrix(numbers.rows, numbers.columns, numbers.values),
      entries: new Csr(entries.offsets, entries.indexes, entries.columns),
      values,
    };
    return { ...piece, samples };
  }

  /** Batches without end, an epoch after another. With `keepsGroups`, the rows of a group stay together. */
  async *batches(
    pieces: readonly Piece[],
    size: number,
    keepsGroups: boolean,
    random: Random,
  ): AsyncGenerator<Labelled, never> {
    for (let picks: Picks = []; ; ) {
      const order = random.choose(range(0, pieces.length));
      for (let first = 0; first < order.length; first += CHUNK_PIECES) {
        const chunk = await Promise.all(
          Array.from(order.subarray(first, first + CHUNK_PIECES), (at) => this.read(pieces[at])),
        );
        const runs = chunk.flatMap((piece) =>
          (keepsGroups ? runsOf(piece.groups) : Array.from(piece.weights, (_, row) => [row, row + 1])).map(
            ([start, end]) => ({ piece, start, end }),
          ),
        );
        for (const at of random.choose(range(0, runs.length))) {
          const { piece, start, end } = runs[at];
          for (let row = start; row < end; row++) picks.push([piece, row]);
          if (picks.length < size) continue;
          yield gatherLabelled(this.layout, this.labels, picks);
          picks = [];
        }
      }
    }
  }

  close(): Promise<void> {
    return this.file.close();
  }
}
