import type { Graph } from "../graph-store/graph.js";
import { findKey, hashesOf } from "./keys.js";
import { type IdColumn, idColumnOf, readIdTable, refuseDamagedIds } from "./tables/id-table.js";

/** Ids, or the path of a file that lists them. */
export type IdList = string | readonly string[];

export interface MatchedIds {
  /** The distinct nodes, in ascending order, so that the order of the list does not matter. */
  nodes: Int32Array;
  /** The number of distinct entries in the list. */
  given: number;
  /** Those that the graph does not have. */
  unknown: string[];
}

/** Finds the nodes that lists name: by id, or by a key such as `email`, plain or as SHA-256. */
export class ListMatcher {
  private owners?: Promise<Map<number, number[]>>;

  constructor(
    private readonly graph: Graph,
    private readonly type: string,
    private readonly key?: string,
  ) {
    if (key !== undefined) findKey(graph, type, key);
  }

  async match(list: IdList): Promise<MatchedIds> {
    const nodes = new Set<number>();
    const [known, unknown] = [new Set<string>(), new Set<string>()];
    const add = async (entries: readonly string[]): Promise<number[][]> => {
      const found = await this.find(entries);
      for (const [at, owners] of found.entries()) {
        (owners.length > 0 ? known : unknown).add(entries[at]);
        for (const node of owners) nodes.add(node);
      }
      return found;
    };
    if (typeof list !== "string") await add(list.map(String));
    else {
      const column = this.column();
      for await (const { rows } of readIdTable(list, column)) {
        const found = await add(rows.map(({ id }) => id));
        await refuseDamagedIds(
          rows.filter((_, at) => found[at].length === 0),
          column,
        );
      }
    }
    return { nodes: Int32Array.from(nodes).sort(), given: known.size + unknown.size, unknown: [...unknown] };
  }

  private column(): IdColumn {
    const { key } = this;
    if (key === undefined) return idColumnOf(this.graph, this.type);
    const names = [
      key,
      `${key}_sha256`,
      `${key}_hash`,
      `hashed_${key}`,
      `${key} address`,
      `${key} number`,
      "sha256",
      "id",
    ];
    // A customer list has people with no phone number, and they are simply not found.
    return {
      names,
      mayBeEmpty: true,
      knowsAny: async (texts) => (await this.find(texts)).some((owners) => owners.length > 0),
    };
  }

  /** The nodes for each entry. Several accounts may share a key. */
  private async find(entries: readonly string[]): Promise<number[][]> {
    const { graph, type } = this;
    if (this.key === undefined)
      return Array.from(await graph.indexesOf(type, entries), (index) => (index < 0 ? [] : [index]));
    const { kind, column } = findKey(graph, type, this.key);
    this.owners ??= this.index();
    const owners = await this.owners;
    const wanted = entries.map((entry) => hashesOf(kind, entry));
    const candidates = wanted.map((hashes) => [...new Set(hashes.flatMap((hash) => owners.get(prefixOf(hash)) ?? []))]);
    const keys = await graph.keysOf(type, Int32Array.from(candidates.flat()));
    let next = 0;
    return candidates.map((nodes, at) =>
      nodes.filter(() => hashesOf(kind, keys[next++][column] ?? "").some((hash) => wanted[at].includes(hash))),
    );
  }

  /** Nodes by the start of their key's hash. That bounds the size of the map, and `find` checks the rest. */
  private async index(): Promise<Map<number, number[]>> {
    const { graph, type } = this;
    const { kind, column } = findKey(graph, type, this.key ?? "");
    const owners = new Map<number, number[]>();
    for await (const nodes of graph.scanNodes(type)) {
      for (const [at, keys] of (await graph.keysOf(type, nodes)).entries()) {
        for (const prefix of hashesOf(kind, keys[column] ?? "").map(prefixOf))
          if (!owners.get(prefix)?.push(nodes[at])) owners.set(prefix, [nodes[at]]);
      }
    }
    return owners;
  }
}

const prefixOf = (hash: string): number => Number.parseInt(hash.slice(0, 6), 16) >> 1;
