/** The synthetic graph of `bench:scale`: a shop's log, in which users and items belong to planted communities. */
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { writeAtomically } from "../../core/atomic-file.js";
import type { GraphFile } from "../../loaders/graph/graph-file.js";
import { literal, Workspace } from "../../loaders/tables/workspace.js";
import { log } from "../figures.js";
import { WORK } from "../places.js";

export interface Size {
  name: string;
  /** A twentieth of them are items, and the rest users. */
  nodes: number;
  edges: number;
  /** The events of one visit. */
  visit: number;
}

export const SIZES = {
  hundredth: { name: "100,000 nodes and 2M edges", nodes: 1e5, edges: 2e6, visit: 4 },
  tenth: { name: "1M nodes and 20M edges", nodes: 1e6, edges: 2e7, visit: 4 },
  full: { name: "10M nodes and 200M edges", nodes: 1e7, edges: 2e8, visit: 4 },
  wide: { name: "50M nodes and 100M edges", nodes: 5e7, edges: 1e8, visit: 1 },
} satisfies Record<string, Size>;

/** User `id` and item `id` are in the community `id % COMMUNITIES`. The seeds are a twentieth of community 0. */
export const COMMUNITIES = 50;
/** A community's items are in aisles of this many, and each of its users favours one. */
const AISLE = 100;
/** The shares of visits that start in the user's aisle, and in their community with that. */
const IN_AISLE = 0.45;
const IN_COMMUNITY = 0.65;
const YEAR = 31_536_000;
/** Prime to every count here, so that multiplying by it shuffles. */
const SHUFFLE = 7919;

export const usersOf = ({ nodes }: Size): number => (19 * nodes) / 20;

/**
 * It holds graph.yaml and its tables; seeds.csv; users.csv, with a user for every ten nodes; future.parquet, with the
 * events that come after the graph's; and once it is loaded, the store.
 */
export const folderOf = ({ nodes, edges }: Size): string =>
  join(process.env.GRAPHKIN_SCALE ?? WORK, `scale-${nodes}-${edges}`);

/** The number of a community's items. */
const shelfOf = (size: Size): number => (size.nodes - usersOf(size)) / COMMUNITIES;
const aisleOf = (size: Size): string => `src // ${COMMUNITIES} % ${shelfOf(size) / AISLE} * ${AISLE}`;

const uniform = (of: string, stream: number): string => `(hash(${of} * 8 + ${stream}) / 18446744073709551616.0)`;

/**
 * Some users make far more visits than others. A visit starts at an item that is drawn by a power law: 45% in the user's
 * aisle, 20% in their community and the rest in any. `numbers` has the column `visit`.
 */
function visits(size: Size, numbers: string): string {
  const users = usersOf(size);
  const draws = [0, 1, 2, 3].map((stream) => `${uniform("visit", stream)} as u${stream}`);
  return `select *, (floor(u0 * sqrt(u0) * ${users})::bigint * ${SHUFFLE} % ${users})::int as src,
    if(u2 < ${IN_AISLE}, ${aisleOf(size)} + floor(u1 * u1 * ${AISLE}), floor(u1 * u1 * u1 * ${shelfOf(size)}))::int as start,
    if(u2 < ${IN_COMMUNITY}, src % ${COMMUNITIES}, floor(u3 * ${COMMUNITIES})::int) as community
    from (select *, ${draws.join(", ")} from (${numbers}))`;
}

/** Visits follow one another over a year. Each goes on from its start to the items next to that. */
function events(size: Size, start: number, end: number): string {
  const { edges, visit } = size;
  const numbers = `select i, i // ${visit} as visit, i % ${visit} as step from range(${start}, ${end}) t(i)`;
  const place = `(start + step * 3 + (hash(i) % 3)::int) % ${shelfOf(size)}`;
  return `select src, (${place} * ${COMMUNITIES} + community)::int as dst,
    (1700000000 + floor(visit * ${YEAR / (edges / visit)}) + 60 * step)::int as time from (${visits(size, numbers)})`;
}

/**
 * Each user's chances of their community's items, as (src, dst, chance), by Bayes' rule. It knows the generator, the
 * user's community and where each of their visits started, so no model can expect to do better. `users` has `src`.
 */
export function chances(size: Size, users: string): string {
  const shelf = shelfOf(size);
  const steps = 3 * size.visit;
  const inAisle = `${IN_AISLE} * (sqrt((start % ${AISLE} + 1) / ${AISLE}) - sqrt(start % ${AISLE} / ${AISLE}))`;
  const elsewhere = `${IN_COMMUNITY - IN_AISLE + (1 - IN_COMMUNITY) / COMMUNITIES} * (cbrt((start + 1) / ${shelf}) - cbrt(start / ${shelf}))`;
  const evidence = `select src, start // ${AISLE} as aisle, product(1 + ${inAisle} / (${elsewhere})) as odds
    from (${visits(size, `from range(${size.edges / size.visit}) t(visit)`)}) semi join ${users} using (src)
    where community = src % ${COMMUNITIES} group by all`;
  const posterior = `select src, aisle, coalesce(odds, 1) / sum(coalesce(odds, 1)) over (partition by src) as belief
    from ${users} cross join range(${shelf / AISLE}) t(aisle) left join (${evidence}) using (src, aisle)`;
  const places = `select start + step as place, (start + step) // ${AISLE} as aisle,
    sum(if(start % ${AISLE} + step < ${AISLE}, ${inAisle}, 0)) / ${steps} as own, sum(${elsewhere}) / ${steps} as shared
    from range(${shelf}) s(start), range(${steps}) t(step) where place < ${shelf} group by all`;
  // Only a likely aisle, or the head of the shelf, can have one of a user's best items.
  return `select src, place * ${COMMUNITIES} + src % ${COMMUNITIES} as dst, belief * own + shared as chance
    from (${posterior}) join (${places}) using (aisle) where belief > 0.003 or aisle = 0`;
}

/** Members of community 0 are a little older, and a fifth of them more than usual live in one region. */
function people(size: Size): string {
  const isMember = `i % ${COMMUNITIES} = 0`;
  return `select i::int as id, (18 + floor(50 * ${uniform("i", 4)}) + if(${isMember}, 5, 0))::int as age,
    'r' || if(${isMember} and ${uniform("i", 5)} < 0.2, 0, floor(8 * ${uniform("i", 6)})::int) as region
    from range(${usersOf(size)}) t(i)`;
}

/** Writes the tables, unless they are there. Returns the path of graph.yaml. */
export async function generate(size: Size): Promise<string> {
  const description = join(folderOf(size), "graph.yaml");
  if (existsSync(description)) return description;
  log(`Generating a synthetic graph of ${size.name}`);
  const users = usersOf(size);
  const tables = {
    "events.parquet": events(size, 0, size.edges),
    "future.parquet": events(size, size.edges, size.edges + size.edges / 100),
    "users.parquet": people(size),
    "items.parquet": `select i::int as id from range(${size.nodes - users}) t(i)`,
    "seeds.csv": `select i as id from range(0, ${users}, ${COMMUNITIES}) t(i) where ${uniform("i", 7)} < 0.05`,
    "users.csv": `select i as id from range(${users}) t(i) where i % 19 < 2`,
  };
  const graph: GraphFile = {
    nodes: {
      user: { file: "users.parquet", features: { age: "number", region: "category" } },
      item: { file: "items.parquet" },
    },
    edges: { buy: { from: "user", to: "item", file: "events.parquet", time: "time" } },
  };
  await writeAtomically(folderOf(size), async (draft) => {
    await mkdir(draft);
    await Workspace.use(async (workspace) => {
      for (const [name, rows] of Object.entries(tables))
        await workspace.run(`copy (${rows}) to ${literal(join(draft, name))}`);
    }, draft);
    await writeFile(join(draft, "graph.yaml"), JSON.stringify(graph));
  });
  return description;
}
