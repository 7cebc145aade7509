/**
 * How far a run has come, and what its gate knows. A mark is written after its batch's push, so a worker that dies
 * repeats a batch at most, and skips none. Its tables:
 *
 *     meta     a hash: `samples`, and as JSON `exports`
 *     marks    a hash
 *     scored   a list of the latest batches' scores; see `gate.ts`
 *
 * A lease has the name of a file that a worker reads, or `desk` for the export.
 */
import { GraphkinError } from "../../../core/errors.js";
import type { LearningPoint } from "../../../core/progress.js";
import type { Lease, Tables } from "../../../storage/contract.js";
import { withLease } from "../../../storage/leases.js";
import type { Comparison } from "../../../training/registry/comparison.js";
import { MOST_EVALUATED, rowsIn, type Scored } from "./gate.js";
import type { StreamStatistics } from "./statistics.js";

/** For each file or partition, how far it has been learned from. */
export type Marks = Record<string, number>;

export interface Exports {
  /** The version that has every change up to the last `takeChanges`. */
  base?: { version: number; created: string };
  /** The versions that this run has made and kept. Each list starts with a whole one. */
  chains: number[][];
  /** The version of the last round, if that was refused. */
  refused?: number;
  merit?: number;
  /** The version of another job that it was last found clearly worse than, and on how many samples. */
  lost?: { version: number; rows: number; comparisons: Comparison[] };
  falls: number;
  /** When it was last judged, in milliseconds since 1970. */
  judged: number;
  learning: LearningPoint[];
}

const newExports = (): Exports => ({ chains: [], falls: 0, judged: Date.now(), learning: [] });

export interface ExportLock {
  exports: Exports;
  /** How many have been learned from, by all workers. */
  samples: number;
  /** The latest batches since the last promotion. */
  scored: Scored[];
  /** Keeps `exports` as it is now, and forgets the first `dropped` of `scored`. */
  save(dropped: number): Promise<void>;
}

/** All that a journal holds. */
export interface JournalState {
  marks: Marks;
  exports: Exports;
  scored: Scored[];
}

/** The export's lease outlasts the longest time that an export keeps the thread from renewing it. */
const LEASES = { file: 5000, export: 30_000 };
const MOST_BATCHES = 4096;

const bytesOf = ({ buffer, byteOffset, byteLength }: Scored): Uint8Array =>
  new Uint8Array(buffer, byteOffset, byteLength);

export class Journal {
  /** How many of this worker's samples the tables have counted. */
  private counted = 0;

  /** `statistics` are this worker's own. */
  constructor(
    private readonly tables: Tables,
    readonly statistics: StreamStatistics,
    readonly isShared: boolean,
  ) {}

  async marks(): Promise<Marks> {
    const marks = await this.tables.all("marks");
    return Object.fromEntries(Object.entries(marks).map(([name, mark]) => [name, Number(mark)]));
  }

  /** Nothing, while another worker has it. */
  claim(name: string): Promise<Lease | undefined> {
    return this.tables.leases(LEASES.file).tryAcquire(name);
  }

  async record(marks: Marks, scored?: Scored): Promise<void> {
    const { tables, statistics } = this;
    const more = statistics.samples - this.counted;
    this.counted += more;
    await Promise.all([
      tables.set("marks", marks),
      more > 0 && tables.add("meta", "samples", more),
      scored &&
        tables.append("scored", bytesOf(scored), Math.min(MOST_BATCHES, Math.ceil(MOST_EVALUATED / rowsIn([scored])))),
    ]);
  }

  /** Runs `work` while no other worker does. */
  withExportLock<T>(work: (lock: ExportLock) => Promise<T>): Promise<T> {
    const { tables } = this;
    return withLease(tables.leases(LEASES.export), "desk", async (lease) => {
      const { exports, scored } = await this.gateState();
      const [samples = 0] = await tables.get("meta", "samples");
      const save = async (dropped: number): Promise<void> => {
        if (lease.isLost)
          throw new GraphkinError("unavailable", "Another worker has taken over the export.", "It goes on there.");
        await tables.set("meta", { exports: JSON.stringify(exports) });
        await tables.dropFirst("scored", dropped);
      };
      return work({ exports, samples: Number(samples), scored, save });
    });
  }

  async gateState(): Promise<Omit<JournalState, "marks">> {
    const [exports = ""] = await this.tables.get("meta", "exports");
    const batches = await this.tables.items("scored");
    const scored = batches.map((bytes) => new Float32Array(new Uint8Array(bytes).buffer));
    return { exports: JSON.parse(exports), scored };
  }

  /** Gives a journal its first state, unless another worker has. */
  async start(
    { marks, exports, scored }: JournalState = { marks: {}, exports: newExports(), scored: [] },
  ): Promise<void> {
    await this.tables.set("meta", { exports: JSON.stringify(exports) }, "exports");
    await this.record(marks);
    for (const batch of scored) await this.tables.append("scored", bytesOf(batch), scored.length);
  }
}
