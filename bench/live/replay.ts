/** The update rules, worked out plainly and all at once, as the reference that stores are held to. */
import type { Graph } from "../../graph-store/graph.js";
import { allEdges } from "../../graph-store/queries.js";
import type { Update } from "../../graph-store/updates/update.js";

/** One line for each node, attribute and edge, sorted. */
export async function factsOf(graph: Graph): Promise<string[]> {
  const facts: string[] = [];
  for (const { name, attributes } of graph.schema.nodes) {
    for await (const nodes of graph.scanNodes(name)) {
      const rows = await graph.attributesOf(name, nodes);
      for (const [at, id] of (await graph.idsOf(name, nodes)).entries())
        facts.push(
          `${name}:${id}`,
          ...rows[at].flatMap((value, column) =>
            value === null ? [] : [`${name}:${id} ${attributes[column].name} ${value}`],
          ),
        );
    }
  }
  for (const edge of graph.schema.edges) {
    for await (const batch of allEdges(graph, edge))
      for (const { src, dst, weight, time } of batch)
        facts.push(
          [edge.name, ...(edge.undirected ? [src, dst].sort() : [src, dst]), time ? Date.parse(time) : "", weight].join(
            " ",
          ),
        );
  }
  return facts.sort();
}

/** The same lines, for an empty graph after `updates`. Attributes are numbers or text. */
export function replay({ schema }: Graph, updates: readonly Update[]): string[] {
  const NEVER = Number.NEGATIVE_INFINITY;
  const deleted = new Map<string, number>();
  const rows = updates.map((update) => {
    if (!("edge" in update))
      return { update, key: `${update.node}:${update.id}`, nodes: [`${update.node}:${update.id}`], timed: false };
    const [{ from, to, undirected, timed }] = schema.edges.filter(({ name }) => name === update.edge);
    const ends = undirected ? [update.src, update.dst].sort() : [update.src, update.dst];
    return {
      update,
      key: `${update.edge} ${ends.join(" ")}`,
      nodes: [`${from}:${update.src}`, `${to}:${update.dst}`],
      timed,
    };
  });
  for (const { update, key } of rows)
    if (update.op !== "upsert")
      deleted.set(
        key,
        Math.max(deleted.get(key) ?? NEVER, update.op === "erase" ? Number.POSITIVE_INFINITY : update.time),
      );
  const [nodes, winners] = [new Set<string>(), new Map<string, { time: number; value: unknown }>()];
  const offer = (key: string, time: number, value: unknown): void => {
    const held = winners.get(key);
    const winsTie = value === null || (held?.value !== null && (value as number) > (held?.value as number));
    if (!held || time > held.time || (time === held.time && winsTie)) winners.set(key, { time, value });
  };
  for (const { update, key, nodes: named, timed } of rows) {
    if (update.op !== "upsert") continue;
    const stands = [key, ...named].every((each) => update.time > (deleted.get(each) ?? NEVER));
    for (const node of named) if (stands || !deleted.has(node)) nodes.add(node);
    if (!stands) continue;
    if ("edge" in update) offer(`${key} ${timed ? update.time : ""}`, update.time, update.weight);
    else
      for (const [name, value] of Object.entries(update.attributes ?? {})) offer(`${key} ${name}`, update.time, value);
  }
  return [...nodes, ...[...winners].flatMap(([key, { value }]) => (value === null ? [] : [`${key} ${value}`]))].sort();
}
