import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import tls from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { LIVE_GRAPH } from "../../bench/live/faults.js";
import { factsOf } from "../../bench/live/replay.js";
import { command, hasRedis, startCluster, startRedis, startSentinelGroup, urlOf } from "../../bench/services/redis.js";
import { freePort, HOST, until } from "../../bench/services/server.js";
import { writeSocialGraph } from "../../examples/social-graph.js";
import { openGraph } from "../../graph-store/graph.js";
import { neighborsOf, sampleSubgraph } from "../../graph-store/queries.js";
import { Store } from "../../graph-store/store.js";
import { attributeTable, nodeKey } from "../../graph-store/tables.js";
import { loadGraph } from "../../loaders/graph/load.js";
import { applyUpdates } from "../../loaders/updates/apply.js";
import { RedisConnection } from "../../storage/redis/connection.js";
import { trainLookalike } from "../../tasks/lookalike/train.js";
import { certificate } from "../certificates.js";
import { cli, failure, folder, opening, ROOT, reading } from "../fixtures.js";
import { serving, storesOf } from "../services.js";

const befriend = (dst) => ({ op: "upsert", edge: "friend", src: "a", dst });

/** A user who may run no dangerous command, and touch only the graph's keys. Returns the address for that user. */
async function restrict(servers, prefix, ...rules) {
  for (const server of servers)
    await command(server, "acl", "setuser", prefix, "on", ">pw", `~${prefix}:*`, "+@all", "-@dangerous", ...rules);
  return `${urlOf(servers[0]).replace("//", `//${prefix}:pw@`)}?prefix=${prefix}`;
}

async function listening(server) {
  await once(server.listen(0, HOST), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

function forward(socket, port, rewrite = (bytes) => bytes) {
  const behind = connect(port, HOST).on("data", (bytes) => socket.write(rewrite(bytes)));
  socket.pipe(behind);
  for (const [one, other] of [
    [socket, behind],
    [behind, socket],
  ])
    one.on("error", () => {}).on("close", () => other.destroy());
}

/** As a hosted Redis has in front of it: TLS for clients that name `localhost`. Other servers may speak to it plainly. */
function tlsProxy({ cert, key }, portBehind) {
  const secure = tls.createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (socket) =>
    socket.servername === "localhost" ? forward(socket, portBehind()) : socket.destroy(),
  );
  const route = (socket) =>
    socket
      .on("error", () => {})
      .once("data", (bytes) => {
        socket.pause().unshift(bytes);
        if (bytes[0] === 0x16) secure.emit("connection", socket);
        else forward(socket, portBehind());
      });
  return listening(createServer(route));
}

async function expectToWork(store) {
  await loadGraph(LIVE_GRAPH, { store });
  await applyUpdates([befriend("b")], { store });
  expect(await reading(store, factsOf)).toEqual(["friend a b  1", "user:a", "user:b"]);
}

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

  test("a load fails where only its last batch is refused", () =>
    Store.use(`${urlOf(servers[0])}?prefix=last`, async ({ engine }) => {
      const creating = engine.create(async ({ shared, append }) => {
        await command(servers[0], "set", `last:${shared}:{0}:${attributeTable("user")}:0`, "not a hash");
        await append(attributeTable("user"), [{ key: nodeKey(0), value: Buffer.of(1) }]);
      });
      await expect(creating).rejects.toThrow(/WRONGTYPE/);
    }));

  test("a server that may evict keys is refused", async () => {
    await command(servers[0], "config", "set", "maxmemory-policy", "allkeys-lru");
    expect((await failure(openGraph(urlOf(servers[0])))).message).toContain("eviction policy allkeys-lru");
    await command(servers[0], "config", "set", "maxmemory-policy", "noeviction");
  });

  test.each([
    ["6.0.9", false],
    ["5.0.14", false],
    ["6.2.0", true],
    ["10.0.0", true],
  ])("a server that says it is Redis %s can be used: %s", async (version, isUsable) => {
    // The line keeps its length, which the reply has already given.
    const rewrite = (bytes) =>
      Buffer.from(
        bytes
          .toString("latin1")
          .replace(/redis_version:.*\r\n.*/, ({ length }) => `redis_version:${version}\r\n`.padEnd(length, "#")),
        "latin1",
      );
    const port = await listening(createServer((socket) => forward(socket, servers[0].port, rewrite)));
    const outcome = await RedisConnection.connect(`redis://${HOST}:${port}`).then(
      (connection) => connection.close(),
      ({ message }) => message,
    );
    expect(outcome).toEqual(isUsable ? undefined : expect.stringContaining(`Redis ${version}, and Graphkin needs 6.2`));
  });

  test("a user who is denied the dangerous commands can do everything, and one who is denied more is told so", async () => {
    const store = await restrict(servers, "limited");
    const { status, stderr } = cli(folder({ "graph.yaml": LIVE_GRAPH }), ["load", "--store", store, "--json"]);
    expect([status, stderr]).toEqual([0, ""]);
    await expectToWork(store);
    const { message } = await failure(loadGraph(LIVE_GRAPH, { store: await restrict(servers, "less", "-@scripting") }));
    expect(message).toMatch(/NOPERM.*eval.*Allow the user this much: ~less:\*/);
  });

  test("for such a user too, a restart changes the epoch", async () => {
    const server = await startRedis(ROOT, { settings: ["user limited on >pw ~* +@all -@dangerous"] });
    const connection = await RedisConnection.connect(urlOf(server).replace("//", "//limited:pw@"));
    onTestFinished(() => Promise.all([connection.close(), server.stop()]));
    const epoch = await connection.epoch();
    expect(await connection.epoch()).toBe(epoch);
    await server.stop().then(() => server.start());
    expect(await connection.epoch()).not.toBe(epoch);
  });

  test.each(["one server", "a cluster", "sentinels"])("TLS sends the server's name to %s", async (kind) => {
    const [keys, started] = [certificate(), []];
    onTestFinished(() => Promise.all(started.map((each) => each.stop())));
    let port = await tlsProxy(keys, () => started[0].port);
    const clustered = [
      "cluster-enabled yes",
      `cluster-port ${await freePort()}`,
      `cluster-announce-ip ${HOST}`,
      `cluster-announce-port ${port}`,
    ];
    started.push(await startRedis(ROOT, { settings: kind === "a cluster" ? clustered : [] }));
    if (kind === "a cluster") {
      await command(started[0], "cluster", "addslotsrange", 0, 16_383);
      await until("the cluster", async () => (await command(started[0], "cluster", "info")).includes("state:ok"));
    } else if (kind === "sentinels") {
      started.push(
        await startRedis(ROOT, { settings: [`sentinel monitor main ${HOST} ${port} 1`], flags: ["--sentinel"] }),
      );
      port = await tlsProxy(keys, () => started[1].port);
    }
    const place = kind === "sentinels" ? `+sentinel://localhost:${port}/main` : `://localhost:${port}`;
    await expectToWork(`rediss${place}?ca=${keys.cert}`);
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

describe("Cluster", () => {
  const servers = serving("Redis", hasRedis(), startCluster);

  test("a user who is denied the dangerous commands still waits for the replicas", async () => {
    const store = await restrict(servers, "limited");
    await expectToWork(store);
    const connection = await RedisConnection.connect(store);
    onTestFinished(() => connection.close());
    await connection.confirm();
    for (const replica of servers.slice(3)) await command(replica, "client", "pause", 1000, "write");
    await connection.run((client) => client.set("limited:key", "value"));
    await connection.confirm();
    const copies = await Promise.all(servers.slice(3).map((replica) => command(replica, "keys", "limited:key")));
    expect(copies.flat()).toEqual(["limited:key"]);
  });

  test("while a slot is half moved, readers get every fact, and a writer waits however long it takes", async () => {
    const store = `${urlOf(servers[0])}?prefix=moving`;
    await loadGraph(LIVE_GRAPH, { store });
    // Enough users for each slot to hold several keys of one table.
    const users = Array.from({ length: 13_000 }, (_, at) => `u${at}`);
    await applyUpdates(
      users.map((id, at) => ({ op: "upsert", node: "user", id, attributes: { age: at } })),
      { store },
    );
    const graph = await openGraph(store);
    onTestFinished(() => graph.close());
    const ages = async () => (await graph.attributesOf("user", await graph.lookUp("user", users))).flat();
    const facts = await factsOf(graph);

    const slot = await command(servers[0], "cluster", "keyslot", "{0}");
    const [from, to] = [servers[Math.floor((3 * slot) / 16_384)], servers[(Math.floor((3 * slot) / 16_384) + 1) % 3]];
    const [fromId, toId] = await Promise.all([from, to].map((server) => command(server, "cluster", "myid")));
    const keys = (await command(from, "cluster", "getkeysinslot", slot, 1e6)).sort();
    const move = (half) =>
      command(from, "migrate", HOST, to.port, "", 0, 20_000, "keys", ...keys.filter((_, at) => at % 2 === half));
    await command(to, "cluster", "setslot", slot, "importing", fromId);
    await command(from, "cluster", "setslot", slot, "migrating", toId);
    await move(0);
    const writing = applyUpdates([{ op: "upsert", edge: "friend", src: users[0], dst: users[1] }], { store });
    expect(await ages()).toEqual(users.map((_, at) => at));
    for (const address of [store, `${store}&read=replicas`])
      expect((await reading(address, factsOf)).filter((fact) => fact.startsWith("user"))).toEqual(facts);
    expect(await Promise.race([writing, setTimeout(9000, "waiting")])).toBe("waiting");
    await move(1);
    for (const server of [to, from]) await command(server, "cluster", "setslot", slot, "node", toId);
    expect((await writing).applied).toBe(1);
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

describe.each(["cluster", "kvrocks"])("a load's records in %s", (kind) => {
  const fresh = storesOf(kind);

  test("come back as written, empty ones too, and a batch that is sent again is counted once", () =>
    Store.use(fresh(), async ({ engine }) => {
      const entries = Array.from({ length: 1000 }, (_, at) => ({
        key: nodeKey(7 * at),
        value: Buffer.alloc(at % 90, at),
      }));
      const table = attributeTable("user");
      const generation = await engine.create(async ({ append }) => {
        await append(table, entries);
        await append(table, entries);
      });
      const records = await engine.attach(generation, "reader");
      expect(await records.range(table, 0, 7000)).toEqual(entries);
      expect(await records.bytes()).toBe(entries.reduce((total, { value }) => total + 4 + value.length, 0));
      await records.close();
    }));
});
