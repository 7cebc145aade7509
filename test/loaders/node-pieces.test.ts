import { expect, test } from "vitest";
import { nodePieces } from "../../loaders/graph/node-pieces.js";
import { Workspace } from "../../loaders/tables/workspace.js";

test.each([
  [1000, 63],
  [7, 7],
])("the pieces of %i nodes' rows, sorted in turn, are all the rows sorted", (nodeCount, expectedPieces) =>
  Workspace.use(async (workspace) => {
    // Of 1,000 nodes, those from 625 on have no row.
    const rows = `(select (hash(i) % ${Math.min(625, nodeCount)})::int as src, i / 3 as time from range(20000) t(i))`;
    const sorted = (from) => workspace.rows(`from ${from} order by all`);
    const found = [];
    for await (const piece of nodePieces(workspace, { rows, count: 1e9, column: "src", nodeCount }))
      found.push(await sorted(piece));
    expect(found).toHaveLength(expectedPieces);
    expect(found.flat()).toEqual(await sorted(rows));
  }),
);
