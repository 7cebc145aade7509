import { open } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { identifierOf } from "../../core/expression.js";
import type { NodeType } from "../../core/schema.js";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import { commonTerms } from "../../features/common-terms.js";
import { planView } from "../../gnn/graph-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { sampleNodes } from "../../graph-store/node-sample.js";
import { countryCode } from "../../loaders/people/phone.js";
import { sizeShape } from "../../loaders/people/shortlist.js";
import type { Envelope } from "../../serving/dispatcher.js";
import { type Download, downloadCall, jsonCall } from "../../serving/http/api-calls.js";
import { type AudienceFormat, formatSettings } from "../../tasks/lookalike/audience/format-settings.js";
import { formatOr, holdsKeys } from "../../tasks/lookalike/audience/table.js";
import { runErrand } from "../queue/errand.js";
import { jobId } from "../queue/records.js";
import { type NamedFile, uploadId } from "../queue/uploads.js";
import type { CutOrder, Screened } from "../queue/work/cut.js";
import type { ListOrder } from "../queue/work/match.js";
import type { Site } from "./site.js";

const SAMPLE_NODES = 2000;
const SUGGESTIONS = 100;
const SUGGESTION_LENGTH = 100;

/** What a filter can ask of a node type, with the commonest values among an even sample of its nodes. */
async function filterable(graph: Graph, { name: type, attributes, keys }: NodeType) {
  const { nodes } = await sampleNodes(graph, type, attributes.length === 0 ? 0 : SAMPLE_NODES);
  const rows = await graph.attributesOf(type, nodes);
  const described = attributes.map(({ name, kind }, at) => {
    const terms =
      kind === "category" || kind === "tokens" ? rows.flatMap((row) => (row[at] as string[] | null) ?? []) : [];
    const short = terms.filter(({ length }) => length <= SUGGESTION_LENGTH);
    return {
      name,
      kind,
      identifier: identifierOf(name),
      values: commonTerms(short, 1, SUGGESTIONS).map(([term]) => term),
    };
  });
  // Names in other scripts can share an identifier, which then means only the first of them.
  const usable = described.filter(
    (each) => each.kind !== "vector" && described.find(({ identifier }) => identifier === each.identifier) === each,
  );
  return {
    name: type,
    attributes: usable,
    keys: keys.map(({ name }) => name),
    has_phones: keys.some(({ kind }) => kind === "phone"),
  };
}

/** Sends a file that `write` makes, and keeps nothing of it. */
const temporary = (name: string, write: (path: string) => Promise<string>): Promise<Download> =>
  TemporaryFolder.use(async (directory) => {
    const path = join(directory, name);
    return { name: await write(path), body: (await open(path)).createReadStream() };
  });

const listShape = strictKeys({
  seeds: uploadId.optional(),
  exclude: uploadId.optional(),
  node: z.string().optional(),
  match: z.string().optional(),
  country: countryCode.optional(),
  where: z.string().optional(),
}).refine(
  ({ seeds, exclude }) => (seeds === undefined) !== (exclude === undefined),
  "expected either seeds or exclude",
);

const ofJob = { job: jobId, ...formatSettings };

export function audiencesArea({ queue: { records, uploads, site }, store, access }: Site) {
  async function matchUpload(
    { seeds, exclude, node: type, ...rest }: z.output<typeof listShape>,
    call: Envelope,
    out?: string,
  ) {
    const { node } = planView(store.graph.value.mustExist(), { node: type });
    return uploads.use([seeds ?? exclude ?? ""], ([file]) => {
      const list = { file: file.path, name: file.name };
      const order: ListOrder = { ...rest, list, node, out, purpose: seeds ? "seeds" : "exclusions" };
      return runErrand("match", order, { site, files: [file], signal: call.signal() });
    });
  }

  async function cut(
    { job, ...given }: { job: number } & AudienceFormat,
    call: Envelope,
    write?: Omit<NonNullable<CutOrder["write"]>, "title">,
  ) {
    const { spec, result } = await records.get(job);
    if (spec.kind !== "audience" || result?.kind !== "audience")
      throw badInput(`The job ${job} has not made an audience.`, "Name an audience job that has succeeded.");
    const format = formatOr(given, spec.settings);
    if (write && write.what !== "report" && holdsKeys(format)) access.check(call.authorization, "admin");
    const excluded = [spec.settings.exclude ?? []].flat().map(String);
    const kept = (await uploads.list()).map(({ id }) => id).filter((id) => excluded.includes(id));
    const cutFrom = (ranking: string, lists: NamedFile[]) => {
      const order: CutOrder = {
        ranking,
        node: result.node,
        model: result.model,
        settings: { ...spec.settings, exclude: lists.map(({ path, name }) => ({ file: path, name })) },
        format,
        write: write && { ...write, title: spec.title ?? `Lookalike audience ${job}` },
      };
      const files = [{ path: ranking, name: "the audience" }, ...lists];
      return runErrand("cut", order, { site, files, signal: call.signal() });
    };
    return records.results.use(String(job), (directory) =>
      uploads.use(kept, (lists) => cutFrom(join(directory, "audience.csv"), lists)),
    );
  }

  const attributes = jsonCall({
    summary: "Each node type's keys, and its attributes with their common values, to build a filter from.",
    needs: "read",
    limit: 4,
    request: strictKeys({}),
    handle: () =>
      store.unlessDown(() =>
        store.graph.retain().releasing(async (graph) => ({
          usual: planView(graph.mustExist(), {}).node,
          types: await Promise.all(graph.schema.nodes.map((type) => filterable(graph, type))),
        })),
      ),
  });
  const match = jsonCall({
    summary: "How many rows of an uploaded list the graph has, and how many users meet a filter.",
    needs: "admin",
    limit: 8,
    request: listShape,
    handle: (request, call) => matchUpload(request, call),
  });
  const unmatched = downloadCall({
    summary: "The rows of an uploaded list that name nobody in the graph, as CSV.",
    needs: "admin",
    limit: 2,
    request: listShape,
    handle: (request, call) =>
      temporary("unmatched.csv", (out) => matchUpload(request, call, out).then(() => "unmatched.csv")),
  });
  const screen = jsonCall({
    summary: "How many of an audience job's users can be chosen today, and how many each rule removes.",
    needs: "read",
    limit: 4,
    request: strictKeys(ofJob),
    async handle(request, call): Promise<Screened> {
      const { rows: _, ...screened } = await cut(request, call);
      return screened;
    },
  });
  const download = downloadCall({
    summary:
      "The best users of an audience job, or their control group, as CSV. Keys, such as emails, need the admin token.",
    needs: "read",
    limit: 2,
    request: strictKeys({
      ...ofJob,
      top: sizeShape.default(1000),
      group: z.enum(["audience", "control"]).default("audience"),
    }),
    handle: ({ top, group, ...request }, call) =>
      temporary("audience.csv", async (out) => {
        const { rows } = await cut(request, call, { what: group, top, out });
        return `audience-${request.job}-top-${rows}${request.for ? `-${request.for}` : ""}${group === "control" ? ".control" : ""}.csv`;
      }),
  });
  const report = downloadCall({
    summary: "The report on an audience of one size, as one page of HTML.",
    needs: "read",
    limit: 2,
    request: strictKeys({ ...ofJob, top: sizeShape.default(1000) }),
    handle: ({ top, ...request }, call) =>
      temporary("audience.html", async (out) => {
        const { rows } = await cut(request, call, { what: "report", top, out });
        return `audience-${request.job}-top-${rows}.html`;
      }),
  });
  return { attributes, match, unmatched, screen, download, report };
}
