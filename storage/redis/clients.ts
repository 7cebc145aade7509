/** ioredis's clients, made to send TLS server names, to write in bursts, and to own up to a slot that is moving. */
import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import { Cluster, Redis, type RedisOptions, SentinelConnector } from "ioredis";
import type { RedisAddress } from "./address.js";

export type Client = Redis | Cluster;
export type Side = "master" | "slave";
/** What every connection to the store has. */
export type Options = Omit<RedisOptions, "tls" | "replyMapping"> & { tls?: ConnectionOptions };
type Host = RedisAddress["hosts"][number];

const retryStrategy = (tries: number): number => Math.min(50 * tries, 500);

/** A node that is known only by its IP address goes by the name in the URL, and may have a certificate for either. */
function tlsFor(host: string, { hosts }: RedisAddress, tls: ConnectionOptions): ConnectionOptions {
  const servername = [host, ...hosts.map((each) => each.host)].find((each) => !isIP(each));
  return {
    ...tls,
    servername,
    checkServerIdentity: (name, certificate) =>
      checkServerIdentity(host, certificate) && checkServerIdentity(name, certificate),
  };
}

/**
 * Commands that are sent together, as one for each slot of a cluster, go out in one write, since each write costs both
 * ends a system call and a wake-up. ioredis's own pipelining would hold them until the last burst was answered.
 */
function writeInBursts(server: Redis): Redis {
  const send = server.sendCommand.bind(server);
  server.sendCommand = (...args) => {
    const { stream } = server;
    if (stream?.writableCorked === 0) {
      stream.cork();
      queueMicrotask(() => stream.uncork());
    }
    return send(...args);
  };
  return server;
}

/** ioredis answers TRYAGAIN by asking other nodes at random, and then reports only too many redirections. */
class FrankCluster extends Cluster {
  override handleError(...[error, ttl, handlers]: Parameters<Cluster["handleError"]>): void {
    if (error.message.startsWith("TRYAGAIN")) handlers.defaults();
    else super.handleError(error, ttl, handlers);
  }
}

export function openCluster(address: RedisAddress, options: Options, side: Side, known: readonly Host[]): Cluster {
  const settings = {
    redisOptions: options,
    scaleReads: side,
    // A reader turns to the replicas rather than wait here, and a cluster that is down may still have some.
    enableReadyCheck: false,
    enableOfflineQueue: false,
    maxRedirections: 3,
    retryDelayOnFailover: 5,
    retryDelayOnClusterDown: 5,
    slotsRefreshInterval: 2000,
    clusterRetryStrategy: retryStrategy,
    dnsLookup: (name: string, callback: (error: null, address: string) => void) => callback(null, name),
  };
  // A node is announced before it connects.
  return new FrankCluster([...address.hosts, ...known], settings).on("+node", (node: Redis) => {
    const { options: ofNode } = writeInBursts(node);
    ofNode.tls = options.tls && tlsFor(String(ofNode.host), address, options.tls);
  });
}

/** The options that find a server through its sentinels. ioredis would give every one of them the same TLS options. */
function sentinelOptions(address: RedisAddress, { tls }: Options, role: Side): Options {
  const options = {
    sentinels: address.hosts,
    name: address.master,
    role,
    sentinelPassword: process.env.GRAPHKIN_SENTINEL_PASSWORD,
    failoverDetector: true,
  };
  if (!tls) return options;
  class Connector extends SentinelConnector {}
  const connect = Reflect.get(SentinelConnector.prototype, "connectToSentinel");
  Reflect.set(Connector.prototype, "connectToSentinel", function (this: Connector, to: Host, more?: RedisOptions) {
    return connect.call(this, to, { ...more, tls: tlsFor(to.host, address, tls) });
  });
  // What this returns for the server is handed to `tls.connect`.
  const natMap = (key: string): Host => {
    const host = key.slice(0, key.lastIndexOf(":"));
    return { ...tlsFor(host, address, tls), host, port: Number(key.slice(host.length + 1)) };
  };
  return { ...options, Connector: Connector as RedisOptions["Connector"], natMap, enableTLSForSentinelMode: true };
}

/** The first server of the address, or the one that its sentinels name. */
export function openServer(address: RedisAddress, options: Options, side: Side): Redis {
  const [first] = address.hosts;
  const server = new Redis({
    ...options,
    ...(address.master === undefined
      ? { ...first, tls: options.tls && tlsFor(first.host, address, options.tls) }
      : sentinelOptions(address, options, side)),
    retryStrategy,
    sentinelRetryStrategy: retryStrategy,
    reconnectOnError: ({ message }) => /\bREADONLY\b/.test(message),
  });
  return writeInBursts(server);
}
