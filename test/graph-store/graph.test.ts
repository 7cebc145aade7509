import fc from "fast-check";
import { expect, test } from "vitest";
import { formatTime } from "../../core/time.js";
import { neighborsOf, sampleSubgraph } from "../../graph-store/queries.js";
import { contents, csv, FRIEND, friendsGraph, graphOf } from "../fixtures.js";

test("the store answers as a plain list of edges does", async () => {
  const id = fc.oneof(fc.constant("hub"), fc.nat(200).map(String));
  const edges = fc.array(fc.tuple(id, id, fc.nat(5), fc.nat(40)), { minLength: 1, maxLength: 900, size: "max" });
  await fc.assert(
    fc.asyncProperty(edges, fc.boolean(), fc.boolean(), fc.nat(41), async (rows, undirected, timed, before) => {
      const graph = await friendsGraph(rows, {
        undirected,
        weight: "weight",
        time: timed ? "time" : undefined,
        duplicates: "last",
      });
      const model = new Map(
        rows.map(([a, b, weight, time]) => [
          `${undirected ? [a, b].sort() : [a, b]} ${timed ? time : 0}`,
          { a, b, weight, time: timed ? time : 0 },
        ]),
      );
      expect((await graph.stats()).edges.friend).toBe(model.size);
      for (const node of new Set([rows[0][0], rows[0][1], rows.at(-1)[0]])) {
        for (const backwards of [false, true]) {
          const own = [...model.values()]
            .filter(
              ({ a, b, time }) =>
                (!timed || time < before) && (undirected ? a === node || b === node : (backwards ? b : a) === node),
            )
            .map(({ a, b, weight, time }) => ({ id: a === node ? b : a, weight, time }))
            .sort((x, y) => x.time - y.time || (x.id < y.id ? -1 : 1))
            .map(({ time, ...rest }) => (timed ? { ...rest, time: formatTime(1000 * time) } : rest));
          const [edge, options] = [backwards ? "^friend" : "friend", timed ? { before } : {}];
          expect(await neighborsOf(graph, `user:${node}`, { edge, ...options })).toEqual(own);
          const drawn = async (strategy) =>
            (
              await sampleSubgraph(graph, `user:${node}`, { path: [edge], fanout: [7], strategy, ...options })
            ).hops[0].edges.map(({ src: _, dst, ...rest }) => ({ id: dst, ...rest }));
          const positive = own.filter(({ weight }) => weight > 0);
          expect(await drawn("top")).toEqual(positive.toSorted((x, y) => y.weight - x.weight).slice(0, 7));
          if (timed) expect(await drawn("recent")).toEqual(own.toReversed().slice(0, 7));
          for (const [strategy, pool] of [
            ["uniform", own],
            ["weighted", positive],
          ]) {
            const sample = await drawn(strategy);
            expect(new Set(sample.map((each) => JSON.stringify(each))).size).toBe(Math.min(7, pool.length));
            expect(pool).toEqual(expect.arrayContaining(sample));
          }
        }
      }
    }),
    { numRuns: 20 },
  );
});

test("the order of the rows changes neither the graph nor a draw", async () => {
  const rows = Array.from({ length: 400 }, (_, at) => [at % 3, at + 10]);
  const graphs = [await friendsGraph(rows), await friendsGraph(rows.toReversed().map(([a, b]) => [b, a]))];
  expect(await contents(graphs[1])).toEqual(await contents(graphs[0]));
  expect(await sampleSubgraph(graphs[1], "0", { fanout: [5, 2], seed: 3 })).toEqual(
    await sampleSubgraph(graphs[0], "0", { fanout: [5, 2], seed: 3 }),
  );
});

test("an expired edge is invisible at once", async () => {
  const daysAgo = (days) => new Date(Date.now() - days * 864e5).toISOString();
  const graph = await friendsGraph(
    [
      ["a", "old", 1, daysAgo(31)],
      ["a", "new", 1, daysAgo(29)],
    ],
    { time: "time", ttl: "30d" },
  );
  expect((await neighborsOf(graph, "user:a")).map(({ id }) => id)).toEqual(["new"]);
  expect(await neighborsOf(graph, "user:old")).toEqual([]);
  expect(await neighborsOf(graph, "user:a", { before: daysAgo(40) })).toEqual([]);
  expect((await graph.stats()).edges).toEqual({ friend: 1 });
});

test("a metapath crosses node types, with a filter on the hops that it fits", async () => {
  const graph = await graphOf(
    {
      nodes: { user: { file: "users.csv", features: { age: "number" } }, artist: {} },
      edges: { friend: FRIEND, listen: { from: "user", to: "artist", file: "listens.csv" } },
    },
    {
      "users.csv": csv("id,age", "1,20", "2,30", "3,10", "4,"),
      "friends.csv": csv("src,dst", "1,2", "1,3", "1,4"),
      "listens.csv": csv("src,dst", "2,x:y", "3,z"),
    },
  );
  const { hops } = await sampleSubgraph(graph, "user:1", { path: ["friend", "listen"], where: "age >= 18" });
  expect(hops.map(({ edges }) => edges.map(({ src, dst }) => `${src}>${dst}`))).toEqual([["1>2"], ["2>x:y"]]);
  expect(await neighborsOf(graph, "artist:x:y")).toEqual([{ id: "2", weight: 1 }]);
  await expect(sampleSubgraph(graph, "user:1", { path: ["listen", "friend"] })).rejects.toThrow(
    /starts at user, and the walk is at artist.*\^listen/,
  );
  await expect(sampleSubgraph(graph, "user:1", { path: ["friend"], before: 5 })).rejects.toThrow(/has times/);
  await expect(neighborsOf(graph, "user:9", { edge: "friend" })).rejects.toMatchObject({ code: "not-found" });
});
