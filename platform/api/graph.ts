import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { metapath, nodeType, relation, relationsOf } from "../../core/schema.js";
import { formatTime } from "../../core/time.js";
import { summarizeDegrees } from "../../graph-store/degrees.js";
import type { Graph } from "../../graph-store/graph.js";
import { readCounts, readMeta } from "../../graph-store/meta.js";
import { neighborPage, parseNode } from "../../graph-store/queries.js";
import { jsonCall } from "../../serving/http/api-calls.js";
import type { Site } from "./site.js";

const DEGREE_SAMPLE = 5000;

const text = z.string().min(1).max(2000);
const limit = z.int().min(1).max(1000).default(25);

/** The sum of a metric's series, in Prometheus's text; undefined where it has none. */
function sumOf(metrics: string, name: string): number | undefined {
  const values = Array.from(metrics.matchAll(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, "gm")), ([, value]) =>
    Number(value),
  );
  return values.length > 0 ? values.reduce((a, b) => a + b) : undefined;
}

async function overviewOf({ records, generation }: Graph) {
  const meta = await readMeta(records);
  return {
    generation,
    loaded: meta.built ? formatTime(meta.built) : undefined,
    schema: meta.schema,
    ...(await readCounts(records, meta)),
    // To leave out what was deleted or has expired would take a scan of the whole graph.
    exact: !meta.isUpdated && meta.schema.edges.every(({ ttl }) => ttl === undefined),
    bytes: await records.bytes(),
  };
}

async function describeNode(graph: Graph, node: string, limit: number) {
  const { type, id } = parseNode(graph, node);
  const index = await graph.indexOf(type, id);
  const [values] = await graph.attributesOf(type, Int32Array.of(index));
  const attributes = nodeType(graph.schema, type).attributes.map(({ name, kind }, at) => {
    const value = values[at];
    return { name, kind, value: value instanceof Float32Array ? Array.from(value) : value };
  });
  const steps = relationsOf(graph.schema, type);
  const pages = steps.map(async (step) => ({
    edge: step.name,
    to: step.to,
    ...(await neighborPage(graph, step, index, 0, limit)),
  }));
  return { type, id, attributes, edges: await Promise.all(pages) };
}

export function graphArea({ store, gatherMetrics }: Site) {
  const overview = jsonCall({
    summary: "The schema, and how many nodes and edges are stored. With no graph, the schema is empty.",
    needs: "read",
    request: strictKeys({}),
    handle: () => store.unlessDown(() => store.graph.retain().releasing(overviewOf)),
  });
  const ingest = jsonCall({
    summary: "When this server last saw an update and, if it ingests from Kafka, how far behind it is.",
    needs: "read",
    request: strictKeys({}),
    async handle() {
      const metrics = await gatherMetrics();
      return {
        updated: store.updatedAt === undefined ? undefined : formatTime(store.updatedAt),
        lag: sumOf(metrics, "graphkin_ingest_lag"),
        rate: sumOf(metrics, "graphkin_ingest_rate"),
      };
    },
  });
  const degrees = jsonCall({
    summary: `How many edges of one type the nodes have, from at most ${DEGREE_SAMPLE} of them.`,
    needs: "read",
    request: strictKeys({ edge: text }),
    limit: 8,
    handle: ({ edge }) =>
      store.withGraph((graph) => summarizeDegrees(graph, relation(graph.schema, edge), DEGREE_SAMPLE)),
  });
  const search = jsonCall({
    summary: "The nodes of any type that have this id. TYPE:ID also finds one.",
    needs: "read",
    request: strictKeys({ id: text }),
    handle: ({ id }) =>
      store.withGraph(async (graph) => {
        const candidates = graph.schema.nodes.flatMap(({ name: type }) => [
          { type, id },
          ...(id.startsWith(`${type}:`) ? [{ type, id: id.slice(type.length + 1) }] : []),
        ]);
        const indexes = await Promise.all(candidates.map((each) => graph.indexesOf(each.type, [each.id])));
        return { nodes: candidates.filter((_, at) => indexes[at][0] >= 0) };
      }),
  });
  const node = jsonCall({
    summary: "A node's attributes, and for each edge type its degree and first neighbours.",
    needs: "read",
    request: strictKeys({ node: text, limit }),
    handle: (request) => store.withGraph((graph) => describeNode(graph, request.node, request.limit)),
  });
  const edges = jsonCall({
    summary: "A page of a node's neighbours along one edge type, the latest first where edges have times.",
    needs: "read",
    request: strictKeys({ node: text, edge: text, offset: z.int().min(0).default(0), limit }),
    handle: (request) =>
      store.withGraph(async (graph) => {
        const { type, id } = parseNode(graph, request.node);
        const [step] = metapath(graph.schema, type, [request.edge]);
        return neighborPage(graph, step, await graph.indexOf(type, id), request.offset, request.limit);
      }),
  });
  return { overview, ingest, degrees, search, node, edges };
}
