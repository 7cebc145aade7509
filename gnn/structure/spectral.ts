/**
 * Each node's place in the graph: its row of the top eigenvectors of S = (D + τ)^-½ A (D + τ)^-½, by subspace iteration.
 *
 * Adding τ, a fifth of the mean degree, keeps small islands and dangling chains from taking up the columns that communities
 * should have (Qin and Rohe, 2013). The iteration runs on z = (D + τ)^-½ x, for which S is a damped mean of the neighbours,
 * and which differs from x only in the lengths of its rows.
 */
import { setImmediate } from "node:timers/promises";
import * as tf from "@tensorflow/tfjs-core";
import { Matrix as Dense, EigenvalueDecomposition } from "ml-matrix";
import { coldArray, largeArray, largeArrayBytes, release } from "../../core/large-arrays.js";
import { memoryFor } from "../../core/memory.js";
import { type Progress, silent } from "../../core/progress.js";
import { keyOf, mix } from "../../core/random.js";
import { Matrix } from "../../tensor/matrix.js";
import { MAX_BLOCK_NODES } from "../node-ranges.js";
import { eigenvalueOf, SMOOTH, sharpRoots } from "./filter-roots.js";
import { POSITION_WIDTH as WIDTH, writePositions } from "./positions.js";
import { wordOf } from "./spread.js";
import type { EdgeBlock, WholeGraph } from "./whole-graph.js";

/** Change it with anything that changes the result, which jobs share. */
export const SPECTRAL_EDITION = 3;
/** A random start has less of the top eigenvectors the more nodes there are, so from `nodes` on, each `growth` adds a round. */
const ROUNDS = { least: 6, nodes: 1_000_000, growth: 3 };
/**
 * From this many nodes, the middle rounds damp all that lies below the least eigenvalue that the basis has so far. A smaller
 * graph gains nothing from that.
 */
const SHARP_NODES = 100_000;
/** Keeps columns that depend on the others from being stretched to full length. */
const RIDGE = 1e-5;
/** Blocks' products are rounded to multiples of this, so that their sum is exact, in any order. */
const QUANTUM = 2 ** -40;

const degreeAt = ({ offsets }: EdgeBlock, row: number): number => offsets[row + 1] - offsets[row];

/** This worker's rows of z, in panels of `words` words. A step needs every node's row, but only of one panel at a time. */
class Basis {
  readonly panels: Int32Array[];
  /** Room for one block's rows. */
  readonly floats = new Float32Array(MAX_BLOCK_NODES * WIDTH);

  constructor(
    private readonly graph: WholeGraph,
    private readonly words: number,
  ) {
    const length = graph.ranges.countOf() * words;
    const count = WIDTH / 2 / words;
    this.panels = Array.from({ length: count }, () => coldArray(Int32Array, length, count * length));
  }

  /** Each block with its rows, which are good until the next. */
  async *read(): AsyncGenerator<[EdgeBlock, Matrix]> {
    for (const [at, block] of this.graph.blocks.entries()) {
      if (at % 64 === 63) await setImmediate();
      yield [block, this.rowsOf(block)];
    }
  }

  write({ place }: EdgeBlock, { rows, values }: Matrix): void {
    const { words } = this;
    const bits = new Int32Array(values.buffer, values.byteOffset, values.length);
    for (const [panel, whole] of this.panels.entries()) {
      const packed = whole.subarray(place * words, (place + rows) * words);
      for (let row = 0, at = 0; row < rows; row++)
        for (let from = row * WIDTH + 2 * panel * words, end = at + words; at < end; at++, from += 2)
          packed[at] = wordOf(bits[from], bits[from + 1]);
    }
  }

  private rowsOf({ start, end, place }: EdgeBlock): Matrix {
    const { words } = this;
    const rows = end - start;
    const bits = new Int32Array(this.floats.buffer);
    for (const [panel, whole] of this.panels.entries()) {
      const packed = whole.subarray(place * words, (place + rows) * words);
      for (let row = 0, at = 0; row < rows; row++) {
        for (let to = row * WIDTH + 2 * panel * words, stop = at + words; at < stop; at++, to += 2) {
          bits[to] = packed[at] << 16;
          bits[to + 1] = (packed[at] >> 16) << 16;
        }
      }
    }
    return new Matrix(rows, WIDTH, this.floats.subarray(0, rows * WIDTH));
  }
}

/** The widest panel of which every node's row fits in memory. Columns do not mix in a step, so this changes no result. */
function panelWords({ team, nodeCount }: WholeGraph): number {
  const room = Math.min(...team.gather("their memory", memoryFor("arrays") - largeArrayBytes().inMemory));
  return [32, 16, 8].find((words) => 4 * words * nodeCount <= room) ?? 4;
}

/** Lends `use` a result in the device's own buffer. A fresh array for each block would bring on a full collection every few hundred. */
async function withResult(compute: () => tf.Tensor2D, use: (result: Matrix) => void): Promise<void> {
  const result = tf.tidy(compute);
  try {
    use(new Matrix(...result.shape, await result.data<"float32">()));
  } finally {
    result.dispose();
  }
}

/** Random signs, in columns of x that have a length of about 1. */
function randomRows(block: EdgeBlock, key: number, regulariser: number, nodeCount: number, room: Float32Array): Matrix {
  const count = block.end - block.start;
  const rows = new Matrix(count, WIDTH, room.subarray(0, count * WIDTH).fill(0));
  for (let row = 0; row < rows.rows; row++) {
    if (degreeAt(block, row) === 0) continue;
    const size = 1 / Math.sqrt(nodeCount * (degreeAt(block, row) + regulariser));
    for (let at = 0, signs = 0; at < WIDTH; at++, signs >>= 1) {
      if (at % 32 === 0) signs = mix(mix(key, block.start + row), at);
      rows.values[row * WIDTH + at] = size * (2 * (signs & 1) - 1);
    }
  }
  return rows;
}

/** xᵀx, over all workers. */
async function gramOf(graph: WholeGraph, basis: Basis, regulariser: number): Promise<Dense> {
  const sums = new Float64Array(WIDTH * WIDTH);
  for await (const [block, rows] of basis.read()) {
    const scales = new Matrix(rows.rows, 1);
    for (let row = 0; row < rows.rows; row++) scales.values[row] = Math.sqrt(degreeAt(block, row) + regulariser);
    const { values } = await Matrix.of(() => {
      const x = tf.mul<tf.Tensor2D>(rows.tensor(), scales.tensor());
      return tf.matMul(x, x, true);
    });
    for (let at = 0; at < sums.length; at++) sums[at] += Math.floor(values[at] / QUANTUM + 0.5);
  }
  const product = Dense.from1DArray(WIDTH, WIDTH, graph.team.total("the products", sums));
  return product.add(product.transpose()).mul(QUANTUM / 2);
}

/** What turns x into its left singular vectors, the largest first. Those are orthonormal, and are also the Ritz vectors. */
function whitening({ realEigenvalues, eigenvectorMatrix }: EigenvalueDecomposition): Matrix {
  const ridge = RIDGE * Math.max(...realEigenvalues, QUANTUM);
  const scales = realEigenvalues.map((value) => (Math.max(0, value) + ridge) ** -0.5);
  return new Matrix(WIDTH, WIDTH, Float32Array.from(eigenvectorMatrix.mulRowVector(scales).flipRows().to1DArray()));
}

/** The bytes of positions.ts, on every worker. They do not depend on the number of workers, or on the memory. */
export async function spectralPositions(
  graph: WholeGraph,
  seed: number,
  progress: Progress = silent,
): Promise<Uint8Array> {
  const { ranges, nodeCount } = graph;
  const regulariser = (0.2 * graph.entries) / nodeCount;
  const rounds = ROUNDS.least + Math.max(0, Math.floor(Math.log(nodeCount / ROUNDS.nodes) / Math.log(ROUNDS.growth)));
  const words = panelWords(graph);
  const whole = largeArray(Int32Array, nodeCount * words);
  const basis = new Basis(graph, words);
  const key = keyOf(seed, "subspace");
  for (const block of graph.blocks) basis.write(block, randomRows(block, key, regulariser, nodeCount, basis.floats));
  let least = 0;
  for (let round = 1; ; round++) {
    progress.step("Placing nodes in the graph", round - 1, rounds);
    const isSharp = nodeCount >= SHARP_NODES && round > 1 && round < rounds;
    const roots = isSharp ? sharpRoots(least) : SMOOTH;
    for (const panel of basis.panels) {
      for (const root of roots) {
        ranges.gather("a panel", panel, whole);
        await graph.ownStep(whole, panel, { regulariser, keep: -root });
      }
    }
    const gram = new EigenvalueDecomposition(await gramOf(graph, basis, regulariser), { assumeSymmetric: true });
    least = eigenvalueOf(roots, Math.sqrt(Math.max(0, Math.min(...gram.realEigenvalues))));
    const mixing = whitening(gram);
    const mixEach = async (use: (block: EdgeBlock, mixed: Matrix) => void): Promise<void> => {
      for await (const [block, rows] of basis.read())
        await withResult(
          () => tf.matMul(rows.tensor(), mixing.tensor()),
          (mixed) => use(block, mixed),
        );
    };
    if (round < rounds) {
      await mixEach((block, mixed) => basis.write(block, mixed));
      continue;
    }
    release(whole);
    // Earlier columns, which hold the coarser divisions, weigh more: a few seeds can then find their wider community.
    for (let at = 0; at < mixing.values.length; at++) mixing.values[at] *= ((at % WIDTH) + 8) ** -0.75;
    const positions = coldArray(Uint8Array, nodeCount * WIDTH);
    await mixEach(({ start }, mixed) => writePositions(mixed, positions, start));
    release(...basis.panels);
    ranges.join("the positions", positions);
    progress.step("Placing nodes in the graph", rounds, rounds);
    return positions;
  }
}
