import { spawnSync } from "node:child_process";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Redis } from "ioredis";
import { run } from "../command.js";
import { programPath } from "./programs.js";
import { freePort, HOST, Server, until } from "./server.js";

export const PROGRAMS = {
  redis: "redis-server",
  valkey: programPath("valkey-server"),
  kvrocks: programPath("kvrocks"),
};
export type Flavour = keyof typeof PROGRAMS;

export const hasRedis = (flavour: Flavour = "redis"): boolean =>
  spawnSync(PROGRAMS[flavour], ["--version"]).status === 0;

export const urlOf = (...servers: Server[]): string => `redis://${servers.map(({ port }) => `${HOST}:${port}`)}`;

/** One command, on a connection of its own. */
export async function command<T = string>({ port }: Server, name: string, ...args: (string | number)[]): Promise<T> {
  const client = new Redis({ port, host: HOST, protocol: 2, retryStrategy: null, enableReadyCheck: false }).on(
    "error",
    () => {},
  );
  return client.call(name, ...args).finally(() => client.disconnect()) as Promise<T>;
}

export interface RedisOptions {
  flavour?: Flavour;
  port?: number;
  /** Lines for its configuration file. */
  settings?: string[];
  flags?: string[];
}

export async function startRedis(
  parent: string,
  { flavour = "redis", port, settings = [], flags = [] }: RedisOptions = {},
): Promise<Server> {
  const [directory, own] = [await mkdtemp(join(parent, `${flavour}-`)), port ?? (await freePort())];
  const config = join(directory, "server.conf");
  const usual = flavour === "kvrocks" ? ["workers 2"] : ['save ""', "repl-diskless-sync-delay 0"];
  await writeFile(config, [`bind ${HOST}`, `port ${own}`, `dir ${directory}`, ...usual, ...settings, ""].join("\n"));
  return new Server(own, directory, [
    PROGRAMS[flavour],
    ...(flavour === "kvrocks" ? ["-c"] : []),
    config,
    ...flags,
  ]).start();
}

const isInSync = async (replica: Server): Promise<boolean> =>
  (await command(replica, "info", "replication")).includes("master_link_status:up");

/** Three primaries and then their three replicas. */
export async function startCluster(parent: string, firstPort?: number): Promise<Server[]> {
  const servers: Server[] = [];
  for (let at = 0; at < 6; at++) {
    const settings = [
      "cluster-enabled yes",
      `cluster-port ${await freePort()}`,
      "cluster-node-timeout 2000",
      "cluster-require-full-coverage no",
      "cluster-allow-reads-when-down yes",
      "cluster-allow-replica-migration no",
      "repl-ping-replica-period 1",
    ];
    servers.push(await startRedis(parent, { port: firstPort && firstPort + at, settings }));
  }
  for (const [at, primary] of servers.slice(0, 3).entries())
    await command(
      primary,
      "cluster",
      "addslotsrange",
      Math.ceil((16_384 * at) / 3),
      Math.ceil((16_384 * (at + 1)) / 3) - 1,
    );
  for (const [at, server] of servers.entries()) {
    await command(server, "cluster", "set-config-epoch", at + 1);
    const [, bus] = await command<string[]>(server, "config", "get", "cluster-port");
    for (const other of servers.slice(0, at)) await command(other, "cluster", "meet", HOST, server.port, bus);
  }
  for (const [at, replica] of servers.slice(3).entries())
    await until("the cluster to meet", async () =>
      command(replica, "cluster", "replicate", await command(servers[at], "cluster", "myid")),
    );
  for (const replica of servers.slice(3)) await until("a replica", () => isInSync(replica));
  for (const server of servers)
    await until(
      "the cluster to agree",
      async () =>
        (await command<unknown[][]>(server, "cluster", "slots")).filter((range) => range.length === 4).length === 3 &&
        (await command(server, "cluster", "info")).includes("cluster_state:ok"),
    );
  return servers;
}

/** Moves slots, with their keys, as `redis-cli --cluster reshard` does it. */
export async function reshard(from: Server, to: Server, slots: number): Promise<void> {
  const [source, target] = await Promise.all([from, to].map((server) => command(server, "cluster", "myid")));
  await run("redis-cli", [
    "--cluster",
    "reshard",
    `${HOST}:${to.port}`,
    "--cluster-from",
    source,
    "--cluster-to",
    target,
    "--cluster-slots",
    String(slots),
    "--cluster-pipeline",
    "500",
    "--cluster-yes",
  ]);
}

/** A primary, its replica, and one sentinel that knows them as `main`. */
export async function startSentinelGroup(parent: string): Promise<Server[]> {
  const primary = await startRedis(parent);
  const replica = await startRedis(parent, { settings: [`replicaof ${HOST} ${primary.port}`] });
  await until("the replica", () => isInSync(replica));
  const settings = [
    `sentinel monitor main ${HOST} ${primary.port} 1`,
    "sentinel down-after-milliseconds main 1000",
    "sentinel failover-timeout main 5000",
  ];
  const sentinel = await startRedis(parent, { settings, flags: ["--sentinel"] });
  await until("the sentinel", async () =>
    (await command<string[][]>(sentinel, "sentinel", "replicas", "main"))[0]?.includes("ok"),
  );
  return [primary, replica, sentinel];
}
