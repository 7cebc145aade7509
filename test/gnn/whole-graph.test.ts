import fc from "fast-check";
import { Matrix as Dense, EigenvalueDecomposition, inverse } from "ml-matrix";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { range } from "../../core/arrays.js";
import { sortByScore } from "../../core/radix-sort.js";
import { Random } from "../../core/random.js";
import { planView } from "../../gnn/graph-dataset.js";
import { NodeRanges } from "../../gnn/node-ranges.js";
import { diffuse } from "../../gnn/structure/diffusion.js";
import { eigenvalueOf, sharpRoots } from "../../gnn/structure/filter-roots.js";
import { Positions } from "../../gnn/structure/positions.js";
import { spectralPositions } from "../../gnn/structure/spectral.js";
import { portableSpread, setValue, spread } from "../../gnn/structure/spread.js";
import { WholeGraph } from "../../gnn/structure/whole-graph.js";
import { GraphView } from "../../sampling/graph-view.js";
import { Csr } from "../../tensor/csr.js";
import { useDevice } from "../../tensor/device.js";
import { SOLO } from "../../training/distributed/team.js";
import { csv, FRIEND, graphOf } from "../fixtures.js";

const USERS = 150;
let view;
let whole;
let adjacency;

beforeAll(async () => {
  const random = new Random("whole");
  const near = (user, count) => 5 * random.below(count / 5) + (random.uniform() < 0.85 ? user % 5 : random.below(5));
  // The last user has no edges.
  const edges = (count) => Array.from(range(0, 4 * (USERS - 5)), (at) => [at >> 2, near(at >> 2, count)]);
  const graph = await graphOf(
    {
      nodes: { user: { file: "users.csv" }, item: {} },
      edges: { friend: FRIEND, buy: { from: "user", to: "item", file: "buys.csv" } },
    },
    {
      "users.csv": csv("id", ...range(0, USERS)),
      "friends.csv": csv("src,dst", ...edges(USERS - 5)),
      "buys.csv": csv("src,dst", ...edges(30)),
    },
  );
  await useDevice();
  view = new GraphView(graph, planView(graph, {}));
  whole = await WholeGraph.read(view, 0, SOLO);
  const { offsets, values } = await view.whole(Number.POSITIVE_INFINITY, 0);
  adjacency = Dense.zeros(view.nodeCount, view.nodeCount);
  for (const node of range(0, view.nodeCount))
    for (const other of values.subarray(offsets[node], offsets[node + 1]))
      adjacency.set(node, other, adjacency.get(node, other) + 1);
});

afterEach(() => vi.unstubAllEnvs());

test("the native step gives the bits of the portable one, and refuses what would read astray", () => {
  const lists = fc.array(fc.array(fc.nat(19), { maxLength: 40 }), { maxLength: 17 });
  fc.assert(
    fc.property(lists, fc.constantFrom(4, 8, 16, 32), fc.nat(), (rows, words, seed) => {
      const random = new Random(seed);
      const source = new Int32Array(20 * words);
      for (let at = 0; at < 2 * source.length; at++) setValue(source, at, random.normal() * 10 ** -random.below(9));
      const { offsets, indexes } = Csr.ofLists(rows, 20);
      const [native, portable] = [spread, portableSpread].map((step) => {
        const out = new Int32Array(rows.length * words);
        step(offsets, indexes, 3, source, words, 0.7, 0.5, out);
        return out;
      });
      expect(native).toEqual(portable);
    }),
    { seed: 1, numRuns: 40 },
  );
  const step = (offsets, indexes, first) => () =>
    spread(Int32Array.from(offsets), Int32Array.from(indexes), first, new Int32Array(8), 4, 0, 0, new Int32Array(4));
  expect(step([0, 1], [2], 0)).toThrow(/out of range/);
  expect(step([0, 2], [1], 0)).toThrow(/offsets/);
  expect(step([0, 1], [1], 2)).toThrow(/beyond/);
});

test("every node has one owner, for any number of workers", () => {
  for (const size of [1, 2, 3, 20]) {
    const owned = Array.from({ length: size }, (_, rank) => {
      const ranges = new NodeRanges(view, { size, rank });
      const nodes = [...ranges.batches(7)].flatMap(([batch]) => [...batch]);
      expect(nodes.map((node) => [ranges.ownerOf(node), ranges.placeOf(node)])).toEqual(
        nodes.map((_, at) => [rank, at]),
      );
      expect([...ranges.blocks()].flatMap(({ start, end }) => [...range(start, end)])).toEqual(nodes);
      return nodes;
    });
    expect(Int32Array.from(owned.flat()).sort()).toEqual(range(0, view.nodeCount));
    if (size === 2) expect(Math.min(...owned.map(({ length }) => length))).toBeGreaterThan(view.nodeCount / 3);
  }
});

test("diffusion is personalised PageRank per edge, as solving its equations gives it", async () => {
  const count = view.nodeCount;
  const degrees = adjacency.sum("row").map((degree) => Math.max(1, degree));
  const groups = [Int32Array.of(0, 7), await view.graph.indexesOf("user", ["12", String(USERS - 1)])];
  const massOf = (node) => 1 + (node % 3);
  const restarts = [0.1, 0.3];
  const found = await diffuse(whole, { groups, massOf, watched: range(0, count), restarts });
  for (const [at, restart] of restarts.entries()) {
    const walk = adjacency.clone().divRowVector(degrees);
    const ranks = inverse(Dense.eye(count).sub(walk.mul(1 - restart))).mul(restart);
    const from = (starts, node) =>
      starts.reduce((total, start) => total + massOf(start) * ranks.get(node, start), 0) / degrees[node];
    for (const node of range(0, count)) {
      const expected = groups.map((starts) => from(starts, node));
      const actual = [...found[at].watched.row(node), found[at].everyone.values[node]];
      for (const [column, value] of [...expected, expected[0] + expected[1]].entries())
        expect(Math.abs(actual[column] - value)).toBeLessThanOrEqual(0.04 * value);
    }
  }
});

test("positions are the rows of the top eigenvectors, and have the same bytes in any memory", async () => {
  const bytes = await spectralPositions(whole, 0);
  const nodes = range(0, view.nodeCount);
  const found = Dense.from1DArray(nodes.length, 64, new Positions(bytes).pickRows(nodes).values);
  const degrees = adjacency.sum("row");
  const scales = degrees.map((degree) => (degree + (0.2 * adjacency.sum()) / nodes.length) ** -0.5);
  const { realEigenvalues, eigenvectorMatrix } = new EigenvalueDecomposition(
    adjacency.clone().mulRowVector(scales).mulColumnVector(scales),
    { assumeSymmetric: true },
  );
  const filter = (at) => (realEigenvalues[at] * (realEigenvalues[at] + 0.5)) ** 2;
  const top = [...nodes].sort((a, b) => filter(b) - filter(a)).slice(0, 64);
  const exact = eigenvectorMatrix.subMatrixColumn(top).mulRowVector(top.map((_, at) => (at + 8) ** -0.75));
  exact.divColumnVector(Array.from(nodes, (node) => (degrees[node] > 0 ? exact.getRowVector(node).norm() : 1)));
  // An eigenvector's sign is arbitrary, and the cosines between nodes are not.
  const gaps = found.mmul(found.transpose()).sub(exact.mmul(exact.transpose())).abs();
  expect(gaps.mean()).toBeLessThan(0.02);
  expect(found.getRow(degrees.indexOf(0))).toEqual(new Array(64).fill(0));

  for (const memory of ["256KB", "128KB", "8KB"]) {
    vi.stubEnv("GRAPHKIN_MEMORY", memory);
    expect(await spectralPositions(await WholeGraph.read(view, 0, SOLO), 0)).toEqual(bytes);
  }
});

test("a sharp round is Chebyshev's polynomial below its cut, and its gain above that tells the eigenvalue", () => {
  const gain = (roots, value) => roots.reduce((product, root) => product * (value - root), 1);
  fc.assert(
    fc.property(fc.double({ min: 0, max: 0.9, noNaN: true }), fc.double({ min: 0, max: 1, noNaN: true }), (cut, at) => {
      const roots = sharpRoots(cut);
      const below = -1 + at * (1 + cut);
      expect(gain(roots, below) / gain(roots, cut)).toBeCloseTo(Math.cos(4 * Math.acos(2 * at - 1)), 6);
      const above = cut + at * (1 - cut);
      expect(eigenvalueOf(roots, gain(roots, above))).toBeCloseTo(above, 2);
    }),
    { seed: 1 },
  );
});

test("the radix sort ranks as a stable comparison does", () => {
  const score = fc.oneof(fc.float({ noNaN: true }), fc.constantFrom(0, -0, 1, -1));
  fc.assert(
    fc.property(fc.array(score, { maxLength: 60 }), (values) => {
      const items = range(0, values.length).filter((item) => item % 4 > 0);
      const expected = items.toSorted((a, b) => Number(values[a] < values[b]) - Number(values[a] > values[b]));
      expect(sortByScore(items, Float32Array.from(values))).toEqual(expected);
    }),
    { seed: 1 },
  );
});
