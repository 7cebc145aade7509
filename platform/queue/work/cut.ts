/** An audience job's ranking, screened on today's graph. */
import { copyFile, writeFile } from "node:fs/promises";
import { closing } from "../../../core/closing.js";
import type { Key } from "../../../core/schema.js";
import { type Graph, openGraph } from "../../../graph-store/graph.js";
import { NodeFilter } from "../../../graph-store/node-filter.js";
import type { ListFile } from "../../../loaders/people/id-list.js";
import { People } from "../../../loaders/people/people.js";
import { type Rules, ruleOfNodes, tightened } from "../../../loaders/people/rules.js";
import { type Removal, Shortlist, type Size } from "../../../loaders/people/shortlist.js";
import { writeTable } from "../../../loaders/tables/table-writer.js";
import { GraphView } from "../../../sampling/graph-view.js";
import { cutAudience, noteExport } from "../../../tasks/lookalike/audience/export.js";
import type { AudienceFormat } from "../../../tasks/lookalike/audience/format-settings.js";
import { AudienceTable } from "../../../tasks/lookalike/audience/table.js";
import { without } from "../../../tasks/lookalike/examples.js";
import { lookalikeReport } from "../../../tasks/lookalike/report/page.js";
import { sibling } from "../../../tasks/output.js";
import type { RankedAudience } from "../results.js";
import type { Place } from "../site.js";
import { type Built, readBuilt, readRanking } from "./stored-ranking.js";

export interface CutOrder extends Pick<RankedAudience, "node" | "model"> {
  ranking: string;
  /** As the job was given them. `exclude` has the uploads that are still kept. */
  settings: { where?: string; holdout?: number; country?: string; exclude: ListFile[] };
  format: AudienceFormat;
  write?: { what: "audience" | "control" | "report"; top: Size; out: string; title: string };
}

export interface Screened {
  /** The users who can be chosen. */
  candidates: number;
  removed: Removal[];
  /** The phone numbers that are left out, since they could not be made E.164. */
  bad_phones: number;
  keys: Pick<Key, "name" | "kind">[];
  /** What has become of the graph since the job. It is unknown for a job that did not note its graph. */
  graph: "same" | "updated" | "reloaded" | "unknown";
  /** The users who have joined it, and so have no rank. */
  newcomers: number;
}

async function changeSince(graph: Graph, built?: Built): Promise<Screened["graph"]> {
  if (!built) return "unknown";
  if (built.generation !== graph.generation) return "reloaded";
  return built.position === (await graph.records.log.last()) ? "same" : "updated";
}

/** For a ranking that is screened already: whoever it lacks was kept out, and so are their other accounts. */
async function impliedRules(
  people: People,
  unranked: Int32Array,
  { exclude, holdout }: CutOrder["settings"],
): Promise<Rules> {
  const lists = [
    { ...(await ruleOfNodes("exclusions", people, [unranked])), name: "other accounts of those whom the job left out" },
  ];
  return tightened(people, { lists }, { exclude, holdout, allowUnmatched: true });
}

async function cutFrom(graph: Graph, order: CutOrder, place: Place): Promise<Screened & { rows: number }> {
  const { ranking, node: type, model, settings, format, write } = order;
  const { where } = settings;
  const people = People.of(graph, type, settings.country);
  const table = new AudienceTable(people, format);
  const built = await readBuilt(ranking);
  const { nodes, scores } = await readRanking(ranking, graph, type);
  const unranked = without(await graph.members(type), nodes, graph.nodeCount(type));
  const screening = {
    people,
    rules: built?.rules ?? (await impliedRules(people, unranked, settings)),
    filter: where === undefined ? undefined : { where, users: await new NodeFilter(graph, type, where).all() },
    written: table.written,
  };
  const shortlist = await Shortlist.of(nodes, screening);
  let rows = 0;
  if (write) {
    const { what, top, out, title } = write;
    const cut = cutAudience(shortlist, top);
    rows = cut.chosen.length;
    if (what !== "report") {
      const scoreOf = (node: number): number | null => (Number.isNaN(scores[node]) ? null : scores[node]);
      await writeTable(out, table.columns, table.rows(what === "control" ? cut.control : cut.chosen, { scoreOf }));
      if (model && built && what === "audience") await noteExport(place, model, screening, cut);
    } else if (built) {
      const { plan, ...reported } = built.head;
      const data = {
        graph,
        type,
        view: new GraphView(graph, plan),
        seed: reported.settings.seed ?? 0,
      };
      await writeFile(
        out,
        await lookalikeReport({ ...reported, data, progress: place.progress }, shortlist, top, title),
      );
    } else
      await copyFile(
        sibling(ranking, () => ".html"),
        out,
      );
  }
  return {
    rows,
    candidates: shortlist.candidates.length,
    removed: shortlist.removals,
    bad_phones: shortlist.badPhones,
    keys: people.keys.map(({ name, kind }) => ({ name, kind })),
    graph: await changeSince(graph, built?.head),
    newcomers: built ? unranked.length : 0,
  };
}

/** `rows` is the size of the audience that was written, if one was. */
export async function cut(order: CutOrder, place: Place): Promise<Screened & { rows: number }> {
  return closing(openGraph(place.store), (graph) => cutFrom(graph, order, place));
}
