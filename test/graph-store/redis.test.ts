import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LIVE_GRAPH } from "../../bench/live/faults.js";
import { command, hasRedis, startRedis, startSentinelGroup, urlOf } from "../../bench/services/redis.js";
import { freePort } from "../../bench/services/server.js";
import { writeSocialGraph } from "../../examples/social-graph.js";
import { trainLookalike } from "../../gnn/lookalike/trainer.js";
import { openGraph } from "../../graph-store/graph.js";
import { neighborsOf, sampleSubgraph } from "../../graph-store/queries.js";
import { loadGraph } from "../../loaders/graph/load.js";
import { applyUpdates } from "../../loaders/updates/apply.js";
import { certificate } from "../certificates.js";
import { cli, failure, folder, opening, ROOT, reading } from "../fixtures.js";
import { serving } from "../services.js";

const befriend = (dst) => ({ op: "upsert", edge: "friend", src: "a", dst });

describe("one server", () => {
  const servers = serving("Redis", hasRedis(), startRedis);

  test("the same files give the same samples and scores as the embedded store", async () => {
    const files = await writeSocialGraph(folder(), 800);
    const results = [];
    for (const store of [join(folder(), "store"), urlOf(servers[0])]) {
      const graph = await opening(files.graph, store);
      const model = await trainLookalike(graph, { seeds: files.seeds, seed: 3 });
      results.push([
        await sampleSubgraph(graph, "user:u5", { fanout: [4, 3], seed: 3 }),
        await model.audience({ top: "all" }),
      ]);
      await model.close();
    }
    expect(results[1]).toEqual(results[0]);
  });

  test("loads leave other keys alone, and keep only two generations", async () => {
    const foreign = ["shop", "shop:cart", "shop:g-0123456789abcdef-1:{0}:mine", "shopping:{store}:pointer"];
    await command(servers[0], "flushall");
    for (const key of foreign) await command(servers[0], "set", key, "mine");
    for (let load = 0; load < 4; load++) await loadGraph(LIVE_GRAPH, { store: `${urlOf(servers[0])}?prefix=shop` });
    expect(await command(servers[0], "mget", ...foreign)).toEqual(foreign.map(() => "mine"));
    const own = (await command(servers[0], "keys", "*")).filter((key) => !foreign.includes(key));
    expect(
      new Set(
        own
          .map((key) =>
            key
              .split(":", 2)
              .join(":")
              .replace(/^shop:/, ""),
          )
          .filter((name) => name !== "{store}"),
      ).size,
    ).toBe(2);
  });

  test("a server that may evict keys is refused", async () => {
    await command(servers[0], "config", "set", "maxmemory-policy", "allkeys-lru");
    expect((await failure(openGraph(urlOf(servers[0])))).message).toContain("eviction policy allkeys-lru");
    await command(servers[0], "config", "set", "maxmemory-policy", "noeviction");
  });

  test("TLS and a password work, and no message shows the password", async () => {
    const [{ cert, key }, port] = [certificate(), await freePort()];
    const server = await startRedis(ROOT, {
      settings: [
        `tls-port ${port}`,
        `tls-cert-file ${cert}`,
        `tls-key-file ${key}`,
        "tls-auth-clients no",
        "requirepass s3cr@t",
      ],
    });
    const directory = folder({ "graph.yaml": LIVE_GRAPH });
    const run = (store, name = "stats") => cli(directory, [name, "--store", store]);
    const loaded = run(`rediss://:s3cr%40t@127.0.0.1:${port}?ca=${cert}`, "load");
    const failures = [
      [run(`rediss://:s3cr%40t@127.0.0.1:${port}`), 1, "self-signed"],
      [run(`redis://:s3cr-wrong@127.0.0.1:${server.port}`), 1, "Check the user and the password"],
      [run(`redis://127.0.0.1:${server.port}`), 1, "Check the user and the password"],
      [run(`redis://:s3cr@127.0.0.1:${await freePort()}`), 1, "ECONNREFUSED"],
      [run(`redis://:s3cr@127.0.0.1:${await freePort()},127.0.0.1:${await freePort()}`), 1, "cannot be used"],
      [run("redis://:s3cr@127.0.0.1:1?prefix=a*"), 2, "prefix"],
      [run("redis://user:s3cr"), 2, "no valid host"],
    ];
    await server.stop();
    expect([loaded.status, loaded.stdout]).toEqual([
      0,
      expect.stringContaining(`Loaded into rediss://127.0.0.1:${port}.`),
    ]);
    for (const [{ status, stderr }, code, message] of failures) {
      expect([status, stderr]).toEqual([code, expect.stringContaining(message)]);
      expect(stderr).not.toMatch(/s3cr|\n\s+at /);
    }
  });
});

describe("Sentinel", () => {
  const servers = serving("Redis", hasRedis(), startSentinelGroup);

  test("when the primary dies, reads go to the replica at once, and writes follow the failover", async () => {
    const store = `${urlOf(servers[2]).replace("redis", "redis+sentinel")}/main`;
    await loadGraph(LIVE_GRAPH, { store });
    await applyUpdates([befriend("b")], { store });
    const readers = [await openGraph(store), await openGraph(`${store}?read=replicas`)];
    await servers[0].stop();
    for (const reader of readers)
      expect(await neighborsOf(reader, "user:a", { edge: "friend" })).toEqual([{ id: "b", weight: 1 }]);
    await applyUpdates([befriend("c")], { store });
    expect(await reading(store, (graph) => neighborsOf(graph, "user:a", { edge: "friend" }))).toHaveLength(2);
    await Promise.all(readers.map((reader) => reader.close()));
  });
});
