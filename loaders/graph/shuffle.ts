/** Moves rows between the workers of a load. They travel as Parquet files, a piece at a time, so memory stays level. */
import { appendFile, open, rm } from "node:fs/promises";
import type { LoadTeam } from "../tables/load-team.js";
import { exactPath, literal, type Workspace } from "../tables/workspace.js";

/** What one worker sends to all the others in one turn. */
const TURN_BYTES = 16 << 20;
/** Nodes are dealt in runs of this many, which spreads any skew, and keeps each of the store's buckets with one worker. */
const RUN = 4096;

export class Shuffle {
  private files: string[] = [];

  constructor(
    private readonly workspace: Workspace,
    readonly team: LoadTeam,
  ) {}

  /** From every worker's `rows`, a table or a subquery, those whose `column` is a node that this worker owns. */
  byNode(rows: string, column: string): Promise<string> {
    return this.route(rows, (rank) => `${column} // ${RUN} % ${this.team.size} = ${rank}`);
  }

  /** A subquery for those of every worker's `rows` that meet this one's `test`. `rows` is read once for each worker. */
  async route(rows: string, test: (rank: number) => string): Promise<string> {
    const { workspace, team } = this;
    if (team.size === 1) return rows;
    const tests = Array.from({ length: team.size }, (_, rank) => test(rank));
    const others = tests.filter((_, rank) => rank !== team.rank);
    const sent = new Map(others.map((each) => [each, workspace.freshFile(".parquet")]));
    for (const [each, file] of sent)
      await workspace.run(
        `copy (from ${rows} where ${each}) to ${literal(file)} (format parquet, dictionary_size_limit 0)`,
      );
    const received = await this.exchange(tests.map((each, rank) => (rank === team.rank ? undefined : sent.get(each))));
    for (const file of sent.values()) await rm(file);
    this.files.push(...received);
    const theirs = `read_parquet([${received.map(exactPath)}], hive_partitioning = false)`;
    return `(from ${rows} where ${tests[team.rank]} union all from ${theirs})`;
  }

  /** Removes what has been received. The subqueries so far are then of no use. */
  async clear(): Promise<void> {
    for (const file of this.files.splice(0)) await rm(file);
  }

  /** Sends each other worker its file, and returns those that they sent. */
  private async exchange(outgoing: readonly (string | undefined)[]): Promise<string[]> {
    const { workspace, team } = this;
    const incoming = outgoing.map(() => workspace.freshFile(".parquet"));
    const handles = await Promise.all(outgoing.map((file) => file && open(file)));
    const buffers = outgoing.map(() => Buffer.allocUnsafe(Math.ceil(TURN_BYTES / team.size)));
    try {
      for (let isDone = false; !isDone; ) {
        const pieces = await Promise.all(
          handles.map(async (handle, rank) =>
            buffers[rank].subarray(0, handle ? (await handle.read(buffers[rank])).bytesRead : 0),
          ),
        );
        for (const [rank, piece] of (await team.deal("rows", pieces)).entries())
          if (piece.length > 0) await appendFile(incoming[rank], piece);
        const isEmpty = pieces.every(({ length }) => length === 0);
        isDone = (await team.meet("the last rows", isEmpty)).every(Boolean);
      }
    } finally {
      for (const handle of handles) if (handle) await handle.close();
    }
    return incoming.filter((_, rank) => rank !== team.rank);
  }
}
