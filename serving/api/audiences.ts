import { mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { identifierOf } from "../../core/expression.js";
import type { NodeType } from "../../core/schema.js";
import { commonTerms } from "../../features/common-terms.js";
import { planView } from "../../gnn/model-graph.js";
import type { Graph } from "../../graph-store/graph.js";
import { sampleNodes } from "../../graph-store/node-sample.js";
import { runErrand } from "../../jobs/queue/errand.js";
import { JobRecords, jobId } from "../../jobs/queue/records.js";
import { Uploads, uploadId } from "../../jobs/queue/uploads.js";
import { type Area, downloadCall, jsonCall } from "./calls.js";
import type { Site } from "./site.js";

const [SAMPLE_NODES, SUGGESTIONS, SUGGESTION_LENGTH] = [2000, 100, 100];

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
  return { name: type, attributes: usable, keys: keys.map(({ name }) => name) };
}

export function audiencesArea({ data, options: site, store, access }: Site) {
  const [records, uploads] = [new JobRecords(data), new Uploads(data)];
  const ranked = async (id: number) => {
    const { spec, result } = await records.get(id);
    if (spec.kind === "audience" && result?.kind === "audience")
      return { ...result, columns: spec.settings.columns as string[] | undefined };
    throw badInput(`The job ${id} has not made an audience.`, "Name an audience job that has succeeded.");
  };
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
    summary: "How many of an uploaded list the graph has, and how many users meet a filter.",
    needs: "admin",
    limit: 4,
    request: strictKeys({
      seeds: uploadId,
      node: z.string().optional(),
      match: z.string().optional(),
      where: z.string().optional(),
    }),
    async handle({ seeds, match: key, where, ...view }, call) {
      const [file, { node }] = [await uploads.file(seeds), planView(store.graph.value.mustExist(), view)];
      return runErrand("match", { path: file.path, node, key, where }, { site, files: [file], signal: call.signal() });
    },
  });
  const download = downloadCall({
    summary: "The best users of an audience job, as CSV. An audience with keys, such as emails, needs the admin token.",
    needs: "read",
    limit: 2,
    request: strictKeys({ job: jobId, top: z.int().min(1).default(1000) }),
    async handle({ job, top }, call) {
      const { node, columns } = await ranked(job);
      if (columns?.some((name) => !["id", "score", "rank"].includes(name))) access.check(call.authorization, "admin");
      const directory = await mkdtemp(join(tmpdir(), "graphkin-"));
      const [ranking, out] = [records.pathOf(job, "audience.csv"), join(directory, "audience.csv")];
      try {
        const files = [{ path: ranking, name: "the audience" }];
        const rows = await runErrand(
          "cut",
          { ranking, out, node, top, columns },
          { site, files, signal: call.signal() },
        );
        return { name: `audience-${job}-top-${rows}.csv`, body: (await open(out)).createReadStream() };
      } finally {
        await rm(directory, { recursive: true });
      }
    },
  });
  const report = downloadCall({
    summary: "An audience job's report, as one page of HTML.",
    needs: "read",
    request: strictKeys({ job: jobId }),
    async handle({ job }) {
      await ranked(job);
      return {
        name: `audience-${job}.html`,
        body: (await open(records.pathOf(job, "audience.html"))).createReadStream(),
      };
    },
  });
  return { calls: { attributes, match, download, report } } satisfies Area;
}
