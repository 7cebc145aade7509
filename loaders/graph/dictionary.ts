import { badInput } from "../../core/errors.js";
import { MAX_NODES } from "../../core/schema.js";
import { writeIds } from "../../graph-store/bulk-build.js";
import type { Erased } from "../../graph-store/generations/survivors.js";
import type { BulkWriter } from "../../graph-store/key-values.js";
import type { LoadTeam } from "../tables/load-team.js";
import type { Source } from "../tables/source.js";
import { literal, type Workspace } from "../tables/workspace.js";
import { compareSpellings, type KnownIds, looseId } from "./id-spellings.js";
import { Shuffle } from "./shuffle.js";

/** The fields of a source that hold ids of the node type being numbered. */
export interface IdFields {
  source: Source;
  fields: number[];
  /** Whether its ids may differ from others by as little as a leading zero. */
  verbatim?: boolean;
}

export interface DictionarySources {
  nodeSource?: Source;
  ends: IdFields[];
  erased: Erased;
  /** Ids that keep the indexes that they have, in order. An empty one is a gap. */
  kept?: AsyncIterable<string[]>;
}

export interface Dictionary {
  /** A DuckDB table of (id, node, is_named). A kept id that no file has is not named. */
  table: string;
  count: number;
  /** The ids that only edges name, and those that were left out because they have been erased. */
  implied: number;
  erased: number;
}

/** A table of the texts, as (id, node) in their order. Returns its name and its length. */
async function tableOf(
  workspace: Workspace,
  batches: AsyncIterable<Iterable<string>> | Iterable<string>[],
): Promise<[string, number]> {
  const table = workspace.fresh("texts");
  await workspace.run(`create table ${table} (id varchar, node integer)`);
  const appender = await workspace.connection.createAppender(table);
  let count = 0;
  for await (const batch of batches) {
    for (const text of batch) {
      appender.appendVarchar(text);
      appender.appendInteger(count++);
      appender.endRow();
    }
  }
  appender.closeSync();
  return [table, count];
}

async function checkSpellings(workspace: Workspace, all: string, ends: IdFields[], known: KnownIds): Promise<void> {
  const suspects = ends.filter(({ verbatim }) => !verbatim);
  // Only where some id has a twin is it worth reading the files again.
  const hasTwins = async (): Promise<boolean> =>
    (await workspace.count(all)) > (await workspace.count(known.sql)) &&
    (await workspace.count(all)) > (await workspace.count(`(select distinct ${looseId("id")} from ${all})`));
  if (suspects.length === 0 || !(await hasTwins())) return;
  for (const { source, fields } of suspects) {
    const whole = await source.whole();
    for (const field of fields) {
      const notice = await compareSpellings(whole, field, known);
      if (notice) workspace.notice(notice);
    }
  }
}

/** A table of (id, origin): the distinct ids of each of `origins`. The first worker has them all, and the others none. */
async function idsIn(workspace: Workspace, origins: readonly IdFields[], team: LoadTeam): Promise<string> {
  const seen = workspace.fresh("seen");
  await workspace.run(`create table ${seen} (id varchar, origin integer)`);
  for (const [origin, { source, fields }] of origins.entries()) {
    await source.reading(() =>
      workspace.run(`insert into ${seen} select id, ${origin} from ${source.distinctIds(fields)}`),
    );
    for (const field of fields) source.trust(field);
  }
  if (team.size === 1) return seen;
  const shuffle = new Shuffle(workspace, team);
  // Most ids are in every worker's files, so they are first made distinct, by all the workers at once.
  const hashed = await shuffle.route(seen, (rank) => `hash(id) % ${team.size} = ${rank}`);
  await workspace.run(`create or replace table ${seen} as select distinct * from ${hashed}`);
  await workspace.run(
    `create or replace table ${seen} as from ${await shuffle.route(seen, (rank) => `${rank === 0}`)}`,
  );
  await shuffle.clear();
  return seen;
}

/** Numbers the ids in the order of their bytes, so that the order of the rows does not matter. */
async function numberIds(
  workspace: Workspace,
  type: string,
  seen: string,
  origins: IdFields[],
  { nodeSource, erased, kept }: DictionarySources,
): Promise<Dictionary> {
  const table = workspace.fresh("dictionary");
  let dropped = 0;
  if (erased.size > 0) {
    const isErased = `sha256(${literal(`${type}:`)} || id) in (select id from ${(await tableOf(workspace, [erased]))[0]})`;
    dropped = await workspace.count(`(select distinct id from ${seen} where ${isErased})`);
    await workspace.run(`delete from ${seen} where ${isErased}`);
  }
  const [old, first] = await tableOf(workspace, kept ?? []);
  await workspace.run(`create table ${table} as
    select id, node, id in (select id from ${seen}) as is_named from ${old} union all
    select id, try_cast(${first} + row_number() over (order by id) - 1 as integer), true from (select distinct id from ${seen} anti join ${old} using (id))
    order by node`);
  const count = await workspace.count(table);
  const listed = nodeSource ? await workspace.count(`${seen} where origin = 0`) : 0;
  const named = await workspace.count(`${table} where is_named`);
  // The first file's ids, or else the live graph's, are those that the other files should match.
  const isFirstKnown = nodeSource !== undefined || first === 0;
  const known = isFirstKnown
    ? { sql: `(select id from ${seen} where origin = 0)`, place: origins[0]?.source.table.files[0].path }
    : { sql: `(select id from ${old})`, place: "the live graph" };
  await checkSpellings(workspace, table, origins.slice(isFirstKnown ? 1 : 0), known);
  await workspace.run(`drop table ${seen}; drop table ${old}`);
  if (count > MAX_NODES)
    throw badInput(`There are ${count} nodes of type ${type}.`, `A type holds at most ${MAX_NODES}: split it.`);
  return { table, count, implied: named - listed, erased: dropped };
}

/** Numbers and stores the ids of a node type. Of a team, the first worker numbers them, and each stores a part. */
export async function loadDictionary(
  workspace: Workspace,
  writer: BulkWriter,
  type: string,
  sources: DictionarySources,
  team: LoadTeam,
): Promise<Dictionary> {
  const { nodeSource, ends } = sources;
  const origins = nodeSource ? [{ source: nodeSource, fields: [0] }, ...ends] : ends;
  const seen = await idsIn(workspace, origins, team);
  // On the other workers, this makes an empty table for the first one's rows.
  const local = await numberIds(workspace, type, seen, origins, sources);
  const { table } = local;
  const [dictionary] = await team.meet(`the ids of ${type}`, local);
  if (team.size > 1) {
    const shuffle = new Shuffle(workspace, team);
    const numbered = await shuffle.route(table, () => "true");
    if (team.rank > 0) await workspace.run(`insert into ${table} from ${numbered}`);
    await shuffle.clear();
  }
  const { start, end } = team.shard(dictionary.count);
  async function* ids(): AsyncGenerator<string[]> {
    for await (const rows of workspace.stream(`select id from ${table} where node >= ${start} and node < ${end}`))
      yield rows.map(([id]) => String(id));
  }
  await writeIds(writer, type, ids(), start);
  return { ...dictionary, table };
}
