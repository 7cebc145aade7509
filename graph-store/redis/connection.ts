import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import { Cluster, Redis, type RedisOptions } from "ioredis";
import { GraphkinError, messageOf } from "../../core/errors.js";
import { parseRedisAddress, type RedisAddress } from "./address.js";
import { READ_SCRIPTS, type ScriptName, WRITE_SCRIPTS } from "./scripts.js";

export type Client = Redis | Cluster;

/** How long an operation goes on trying after its first failure. It outlasts a failover. */
const PATIENCE = 8000;
const CONNECT_TIMEOUT = 3000;
const WAIT_TIMEOUT = 1500;
/** Replies that mean "not now" rather than "no". */
const PASSING =
  /^(CLUSTERDOWN|TRYAGAIN|LOADING|READONLY|MASTERDOWN|MOVED|ASK|BUSY|UNBLOCKED|NOREPLICAS)\b|\bREADONLY You|non local key|WAIT cannot/;

const fieldsOf = (info: string): Map<string, string> =>
  new Map(info.split(/\r?\n/).map((line) => [line.split(":", 1)[0], line.slice(line.indexOf(":") + 1)]));

/** One server, a Sentinel group or a Cluster. What fails for a passing reason is tried again, so every operation must be safe to repeat. */
export class RedisConnection {
  private replicas?: Client;
  private lastError?: unknown;
  private isClosed = false;
  private primary: Client;

  private constructor(
    readonly address: RedisAddress,
    private readonly options: RedisOptions,
  ) {
    this.primary = this.open("master", address.hosts[0]);
  }

  static async connect(url: string): Promise<RedisConnection> {
    const address = parseRedisAddress(url);
    const { username, password, db, hosts, master } = address;
    const tls = address.tls ? { ca: address.ca === undefined ? undefined : await readFile(address.ca) } : undefined;
    const sentinel = master && {
      sentinels: hosts,
      name: master,
      sentinelTLS: tls,
      enableTLSForSentinelMode: address.tls,
      sentinelPassword: process.env.GRAPHKIN_SENTINEL_PASSWORD,
      failoverDetector: true,
    };
    const options = {
      username,
      password,
      db,
      tls,
      ...sentinel,
      protocol: 2,
      connectTimeout: CONNECT_TIMEOUT,
      commandTimeout: 5000,
      maxRetriesPerRequest: 0,
    } as const;
    const connection = new RedisConnection(address, options);
    try {
      await connection.start();
      return connection;
    } catch (error) {
      connection.close();
      throw error instanceof GraphkinError ? error : connection.unavailable(error);
    }
  }

  get isCluster(): boolean {
    return this.primary instanceof Cluster;
  }

  get shards(): number {
    return this.primaries().length;
  }

  /** Runs commands on the primaries, or for a reader on whichever side answers. */
  async run<T>(work: (client: Client) => Promise<T>, role: "reader" | "writer" = "writer"): Promise<T> {
    const hasReplicas = role === "reader" && (this.isCluster || this.address.master !== undefined);
    for (let attempt = 0, deadline = 0; ; attempt++) {
      const usesReplicas = hasReplicas && attempt % 2 === Number(!this.address.readsReplicas);
      if (usesReplicas) this.replicas ??= this.open("slave");
      try {
        return await work((usesReplicas && this.replicas) || this.primary);
      } catch (error) {
        const isRefusal = error instanceof Error && error.name === "ReplyError" && !PASSING.test(error.message);
        deadline ||= Date.now() + PATIENCE;
        if (isRefusal || this.isClosed || Date.now() > deadline) throw this.unavailable(error);
        if (this.primary instanceof Cluster) this.primary.refreshSlotsCache();
        if (attempt > 0 || !hasReplicas) await setTimeout(Math.min(200, 10 * attempt));
      }
    }
  }

  script(
    name: ScriptName,
    keys: readonly string[],
    args: readonly (string | number | Buffer)[],
    role?: "reader" | "writer",
  ): Promise<Buffer> {
    return this.run(
      (client) => Reflect.get(client, `graphkin_${name}Buffer`).call(client, keys.length, keys, args),
      role,
    );
  }

  onPrimaries<T>(work: (server: Redis) => Promise<T>): Promise<T[]> {
    return this.run(() => Promise.all(this.primaries().map(work)));
  }

  /** Waits until every replica that is online has what this connection has written. */
  async confirm(): Promise<void> {
    await this.onPrimaries(async (server) => {
      const online = (await server.info("replication")).match(/^slave\d+:.*state=online/gm)?.length ?? 0;
      if (online > 0 && (await server.wait(online, WAIT_TIMEOUT)) < online)
        throw new Error("a replica does not confirm the writes");
    });
  }

  /** Which processes the primaries are. */
  async epoch(): Promise<string> {
    const names = await this.onPrimaries(async (server) => {
      const [about, replication] = (await Promise.all([server.info("server"), server.info("replication")])).map(
        fieldsOf,
      );
      if (replication.get("role") !== "master") throw new Error("the server is a replica");
      // The second changes when a server that was a replica for a while is promoted again.
      return `${about.get("run_id") ?? about.get("process_id")} ${replication.get("second_repl_offset")}`;
    });
    return names.sort().join();
  }

  close(): void {
    this.isClosed = true;
    for (const client of [this.primary, this.replicas]) client?.disconnect();
  }

  private primaries(): Redis[] {
    const servers = this.primary instanceof Cluster ? this.primary.nodes("master") : [this.primary];
    if (servers.length === 0) throw new Error("no primary is known");
    return servers;
  }

  private async start(): Promise<void> {
    const { hosts, master, name } = this.address;
    // Several hosts are a cluster's, and some of them may be down. A lone server that is down is not waited for.
    if (!master && (hosts.length > 1 || fieldsOf(await this.primary.info()).get("cluster_enabled") === "1")) {
      this.primary.disconnect();
      this.primary = this.open("master", undefined, true);
    }
    if (this.primary instanceof Cluster)
      await once(this.primary, "ready", { signal: AbortSignal.timeout(CONNECT_TIMEOUT) }).catch(() => {});
    await this.run((client) => client.ping(), "reader");
    const policies = await Promise.all(this.primaries().map((server) => server.info("memory").catch(() => "")));
    const policy = policies
      .map((info) => fieldsOf(info).get("maxmemory_policy"))
      .find((each) => each?.startsWith("allkeys"));
    if (policy)
      throw new GraphkinError(
        "unavailable",
        `${name} has the eviction policy ${policy}, which could drop the graph's keys.`,
        "Set maxmemory-policy to noeviction, or use another server.",
      );
  }

  private open(
    role: "master" | "slave",
    host?: RedisAddress["hosts"][number],
    isCluster = host === undefined && this.isCluster,
  ): Client {
    const retryStrategy = (tries: number): number => Math.min(50 * tries, 500);
    const known =
      this.primary instanceof Cluster
        ? this.primary.nodes().map(({ options }) => ({ host: options.host, port: options.port }))
        : [];
    const client = isCluster
      ? new Cluster([...this.address.hosts, ...known], {
          redisOptions: this.options,
          scaleReads: role,
          // A reader turns to the replicas rather than wait here, and a cluster that is down may still have some.
          enableReadyCheck: false,
          enableOfflineQueue: false,
          maxRedirections: 3,
          retryDelayOnFailover: 5,
          retryDelayOnClusterDown: 5,
          retryDelayOnTryAgain: 20,
          slotsRefreshInterval: 2000,
          clusterRetryStrategy: retryStrategy,
          dnsLookup: (name, callback) => callback(null, name),
        })
      : new Redis({
          ...this.options,
          ...(this.address.master ? { role } : host),
          retryStrategy,
          sentinelRetryStrategy: retryStrategy,
          reconnectOnError: ({ message }) => /\bREADONLY\b/.test(message),
        });
    client.on("error", (error: unknown) => {
      this.lastError = error instanceof Error && "lastNodeError" in error ? (error.lastNodeError ?? error) : error;
    });
    for (const [name, lua] of Object.entries({ ...READ_SCRIPTS, ...WRITE_SCRIPTS }))
      client.defineCommand(`graphkin_${name}`, { lua, readOnly: name in READ_SCRIPTS });
    return client;
  }

  private unavailable(error: unknown): GraphkinError {
    const { name, password } = this.address;
    const cause = /max retries|isn't ready|Connection is closed|timed out/i.test(messageOf(error))
      ? (this.lastError ?? error)
      : error;
    const reason = (messageOf(cause) || "the connection was refused").replace(/\.$/, "");
    const remedy = /WRONGPASS|NOAUTH|NOPERM/.test(reason)
      ? "Check the user and the password, in the URL or in GRAPHKIN_REDIS_PASSWORD."
      : /^OOM|OOM command/.test(reason)
        ? "Raise its maxmemory, or add shards."
        : "Check the address, and that the server is running.";
    return new GraphkinError(
      "unavailable",
      `The store at ${name} cannot be used: ${password ? reason.replaceAll(password, "***") : reason}.`,
      remedy,
    );
  }
}
