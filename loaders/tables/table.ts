import type { JS } from "@duckdb/node-api";
import { badInput, type GraphkinError, messageOf } from "../../core/errors.js";
import { bring } from "../../core/s3/staging.js";
import type { Dialect } from "./dialect.js";
import type { Check } from "./field.js";
import type { Share, TableFile } from "./file-contract.js";
import { badRow, unreadable } from "./files.js";
import { listFiles } from "./listing.js";
import { type LoadTeam, ONE_LOADER } from "./load-team.js";
import { openTableFile } from "./table-file.js";
import { exactPath, literal, type Workspace } from "./workspace.js";

export interface WantedColumn {
  name: string;
  /** Read it as FLOAT[] if every file holds it so, which spares the detour through text. */
  floats?: boolean;
  /** Read 12.0 as 12, where the file holds it as a number. */
  isId?: boolean;
}

export interface TableOptions extends Dialect {
  /** The spellings of a missing value other than an empty cell. */
  missing?: readonly string[];
  /** Workers that divide the files. Each then sees only the rows of its own. */
  team?: LoadTeam;
}

export interface FoundRow {
  path: string;
  row: number;
  values: JS[];
}

/** An ordinal is a worker's rank, a run of its files and a row in that run, in 10, 13 and 40 bits. */
const MAX_RUNS = 1 << 13;

/** With fewer files than workers: this one's place among those whose shards start at its file. */
function placeAmong({ rank, size }: LoadTeam, files: number): Share {
  const file = Math.floor((rank * files) / size);
  const first = Math.ceil((file * size) / files);
  return { place: rank - first, of: Math.ceil(((file + 1) * size) / files) - first };
}

/** Some columns of one or more files, as the SQL columns t0, t1 and so on. */
export class Table {
  /** For each column, whether it comes as FLOAT[] rather than text. */
  readonly isFloats: boolean[];

  private constructor(
    readonly workspace: Workspace,
    readonly files: TableFile[],
    readonly columns: readonly WantedColumn[],
    private readonly missing: readonly string[],
    readonly team: LoadTeam,
    /** The test for the rows that are this worker's. One that is left with none still has a file, for its columns. */
    private readonly isOwn: string,
  ) {
    this.isFloats = columns.map(({ name, floats }) => floats === true && files.every((file) => file.floats?.(name)));
  }

  static async open(
    workspace: Workspace,
    pattern: string,
    base: string,
    columns: readonly WantedColumn[],
    { missing = [], team = ONE_LOADER, ...dialect }: TableOptions = {},
  ): Promise<Table> {
    const files: TableFile[] = [];
    const names = columns.map(({ name }) => name);
    const all = await listFiles(pattern, base);
    if (new Set(await team.meet(pattern, all.length)).size > 1)
      throw badInput(`The workers see different files in ${pattern}.`, "Give every worker the same files.");
    const { start, end } = team.shard(all.length);
    const paths = all.slice(start, Math.max(end, start + 1));
    await bring(paths);
    for (const path of paths) files.push(await openTableFile(workspace, path, names, dialect));
    const part = all.length < team.size ? await files[0].part?.(placeAmong(team, all.length)) : undefined;
    if (part) files[0] = { ...files[0], rowOf: async (ordinal) => part.start + ordinal };
    return new Table(workspace, files, columns, missing, team, part?.test ?? String(start < end));
  }

  /** A subquery for all rows. With `numbered`, the column `ordinal` orders them as the files do. */
  sql(numbered = false): string {
    const selects = this.runs().map((files, at) =>
      numbered
        ? `select *, (${this.team.rank * MAX_RUNS + at}::bigint << 40) + row_number() over () as ordinal from (${this.select(files)})`
        : this.select(files),
    );
    return `(${selects.join(" union all ")})`;
  }

  /** The first `limit` rows that meet `condition`, with their places. It reads the files again, so keep it for errors. */
  async find(condition: string, values: readonly string[], limit = 1): Promise<FoundRow[]> {
    const found: FoundRow[] = [];
    for (const file of this.files) {
      const numbered = `(select *, row_number() over () as ordinal from (${this.select([file])}))`;
      const rows = await this.workspace.rows(
        `select ${["ordinal", ...values].join(", ")} from ${numbered} where ${condition} order by ordinal limit ${limit - found.length}`,
      );
      for (const [ordinal, ...cells] of rows)
        found.push({ path: file.path, row: await file.rowOf(Number(ordinal)), values: cells });
      if (found.length === limit) break;
    }
    return found;
  }

  /** Where the row with an `ordinal` of `sql(true)` is. */
  async placeOf(ordinal: number): Promise<{ path: string; row: number }> {
    let left = ordinal % 2 ** 40;
    const files = this.runs()[Math.floor(ordinal / 2 ** 40)];
    for (; files.length > 1; files.shift()) {
      const count = await this.workspace.count(`(${this.select([files[0]])})`);
      if (left <= count) break;
      left -= count;
    }
    return { path: files[0].path, row: await files[0].rowOf(left) };
  }

  /** An error about the first row that fails a check of `cell`. */
  async errorAt(cell: string, { fails, describe }: Check): Promise<GraphkinError> {
    const found = await this.find(fails, [`${cell}::varchar`]);
    const [{ path, row, values }] = (await this.team.meet(fails, found)).flat();
    return badRow(path, row, ...describe(String(values[0] ?? "")));
  }

  /** The rows of a query over this table. A fault in a file becomes an error that names its row. */
  rows(sql: string): Promise<JS[][]> {
    return this.workspace.rows(sql).catch(async (error: unknown) => {
      await this.diagnose(error);
      throw error;
    });
  }

  /** The rows of a query over this table from every worker, in the order of the files. */
  async pooled(sql: string): Promise<JS[][]> {
    return (await this.team.meet("a survey", await this.workspace.rows(sql))).flat();
  }

  /** Turns an error of DuckDB's about one of these files into one that names the row. Others are left alone. */
  async diagnose(error: unknown): Promise<void> {
    const message = messageOf(error);
    if (
      !/^(Invalid Input|Conversion|IO|Invalid) Error|^TProtocol/.test(message) ||
      /No space left|write file/i.test(message)
    )
      return;
    for (const file of this.files) {
      await this.workspace
        .rows(`select max(columns(*)::varchar) from (${this.select([file])})`)
        .catch(async (cause: unknown) => {
          await file.diagnose?.();
          throw unreadable(file.path, cause);
        });
    }
  }

  private runs(): TableFile[][] {
    // Neighbouring files with one layout share a scan, so that thousands of parts do not make a huge query.
    const runs: TableFile[][] = [];
    let last = "";
    for (const file of this.files) {
      // DuckDB would read all the files of a scan with the first one's types.
      const layout = this.select([file], "''") + this.columns.map(({ name }) => file.typeOf(name));
      if (layout === last) runs[runs.length - 1].push(file);
      else runs.push([file]);
      last = layout;
    }
    return runs;
  }

  private select(files: TableFile[], sources = `[${files.map(({ source }) => exactPath(source)).join(", ")}]`): string {
    const [file] = files;
    const cells = this.columns.map(({ name, isId }, at) => {
      if (this.isFloats[at]) return `${file.floats?.(name)} as t${at}`;
      const text = isId ? file.id(name) : file.text(name);
      return `${this.missing.reduce((sql, spelling) => `nullif(${sql}, ${literal(spelling)})`, text)} as t${at}`;
    });
    return `select ${cells.join(", ")} from ${file.from(sources)} where ${this.isOwn}`;
  }
}
