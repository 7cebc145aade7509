import { range } from "../../core/arrays.js";
import type { Random } from "../../core/random.js";
import { runsOf } from "../../training/pairs.js";
import type { Labelled, Picks, SpillBlock, SpillFile } from "./spill-file.js";

/** This many blocks, from all over the table, are shuffled together. */
const CHUNK_BLOCKS = 64;

interface Position {
  /** The blocks of this epoch, and where the chunk starts among them. */
  order: Int32Array;
  first: number;
  /** The chunk's runs of rows, and how many have been taken. */
  shuffled: Int32Array;
  taken: number;
}

/** For each run of rows that stay together: its block, its first row and its end. */
interface Chunk {
  blocks: Labelled[];
  runs: number[];
}

/** Batches without end, an epoch after another. With `keepsGroups`, the rows of a group stay together. */
export class Batches {
  position: Position = { order: new Int32Array(0), first: 0, shuffled: new Int32Array(0), taken: 0 };
  private chunk?: Chunk;

  constructor(
    private readonly spill: SpillFile,
    private readonly blocks: readonly SpillBlock[],
    private readonly keepsGroups: boolean,
    private readonly random: Random,
  ) {}

  /** At least `size` rows. */
  async next(size: number): Promise<Picks> {
    const { position } = this;
    const picks: Picks = [];
    while (picks.length < size) {
      if (position.taken === position.shuffled.length) await this.advance();
      this.chunk ??= await this.read();
      const { blocks, runs } = this.chunk;
      const at = 3 * position.shuffled[position.taken++];
      for (let row = runs[at + 1]; row < runs[at + 2]; row++) picks.push([blocks[runs[at]], row]);
    }
    return picks;
  }

  private async advance(): Promise<void> {
    const { position, random } = this;
    position.first += CHUNK_BLOCKS;
    if (position.first >= position.order.length)
      [position.order, position.first] = [random.choose(range(0, this.blocks.length)), 0];
    this.chunk = await this.read();
    const count = this.chunk.runs.length / 3;
    position.shuffled = random.places(count, count);
    position.taken = 0;
  }

  private async read(): Promise<Chunk> {
    const { order, first } = this.position;
    const blocks = await Promise.all(
      Array.from(order.subarray(first, first + CHUNK_BLOCKS), (at) => this.spill.read(this.blocks[at])),
    );
    const runs: number[] = [];
    for (const [at, { groups }] of blocks.entries()) {
      if (this.keepsGroups) for (const [start, end] of runsOf(groups)) runs.push(at, start, end);
      else for (let row = 0; row < groups.length; row++) runs.push(at, row, row + 1);
    }
    return { blocks, runs };
  }
}
