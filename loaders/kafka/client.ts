/**
 * All that Graphkin takes from kafkajs: its producer, and its connections, which log in and encode requests. Its
 * consumer is not used, since that delivers aborted messages, stalls on an empty batch, and passes over lost offsets.
 * The connections are not public, so the version is pinned.
 */
import { createRequire } from "node:module";
import net from "node:net";
import tls from "node:tls";
import kafkajs, { type Kafka, type KafkaConfig } from "kafkajs";
import { readFetchResponse } from "./fetch-response.js";
import type { Login } from "./login.js";
import type { RequestOf, Requests, ResponseOf } from "./requests.js";

export const { AssignerProtocol, Partitioners } = kafkajs;

/** A request that is ready to send, with the reader of its response. */
interface Exchange {
  request: { apiVersion: number };
  response: { decode(bytes: Buffer): unknown; parse(decoded: unknown): unknown };
}

interface Broker {
  connect(): Promise<void>;
  connectionPool: { send(exchange: Exchange): Promise<unknown> };
  lookupRequest(key: number, versions: unknown): (parameters: object) => Exchange;
}

interface RequestQueue {
  pending: unknown[];
  scheduleCheckPendingRequests(): void;
}

const inner = <T>(path: string): T => createRequire(import.meta.url)(`kafkajs/src/${path}`);
const Broker = inner<new (settings: object) => Broker>("broker");
const ConnectionPool = inner<new (settings: object) => object>("network/connectionPool");
const API_KEYS = inner<Record<keyof Requests, number>>("protocol/requests/apiKeys");
const { requests } = inner<{ requests: Record<keyof Requests, unknown> }>("protocol/requests");

/** The error that a response's code stands for. Its `type` is the protocol's name for it. */
export const errorOfCode = inner<{ createErrorFromCode(code: number): Error }>("protocol/error").createErrorFromCode;

// Each connection would otherwise look at its empty queue every millisecond, for as long as it is open.
const queue = inner<{ prototype: RequestQueue }>("network/requestQueue").prototype;
const schedule = queue.scheduleCheckPendingRequests;
queue.scheduleCheckPendingRequests = function (this: RequestQueue): void {
  if (this.pending.length > 0) schedule.call(this);
};

/** The steps of reading a response that replace kafkajs's own, given the request's version. */
const READERS: { [Api in keyof Requests]?: (version: number) => Partial<Exchange["response"]> } = {
  // kafkajs would fail the whole response for one partition that has no leader.
  Metadata: () => ({ parse: (decoded) => decoded }),
  Fetch: (version) => ({ decode: (bytes) => readFetchResponse(bytes, version), parse: (decoded) => decoded }),
};

const configOf = (login: Login): KafkaConfig => ({
  clientId: "graphkin",
  brokers: [...login.options.brokers],
  ssl: login.tls,
  sasl: login.sasl,
  connectionTimeout: 10_000,
  requestTimeout: 30_000,
  reauthenticationThreshold: 3000,
  retry: { retries: 3, initialRetryTime: 200, maxRetryTime: 2000 },
  // It logs every retry as an error. What does not pass is thrown.
  logLevel: kafkajs.logLevel.NOTHING,
});

/** For the producer, and for tests and benchmarks that manage topics. */
export const kafkaClient = (login: Login): Kafka => new kafkajs.Kafka(configOf(login));

/** To one broker. Fetches have a socket of their own; other requests are answered in turn. */
export class Connection {
  private readonly sockets = new Set<net.Socket>();
  private readonly broker: Broker;
  private readonly connected: Promise<void>;
  private isClosed = false;

  constructor(login: Login, address: string) {
    const colon = address.lastIndexOf(":");
    const host = address.slice(0, colon);
    const port = Number(address.slice(colon + 1));
    const socketFactory = ({ onConnect }: { onConnect(): void }): net.Socket => {
      if (this.isClosed) throw new Error("the connection was closed");
      const socket = login.tls
        ? tls.connect({ host, port, servername: net.isIP(host) ? undefined : host, ...login.tls }, onConnect)
        : net.connect({ host, port }, onConnect);
      this.sockets.add(socket.on("close", () => this.sockets.delete(socket)));
      return socket.setNoDelay(true).setKeepAlive(true, 60_000);
    };
    const logger = kafkaClient(login).logger();
    const connectionPool = new ConnectionPool({ ...configOf(login), host, port, socketFactory, logger });
    this.broker = new Broker({ connectionPool, logger });
    this.connected = this.broker.connect();
  }

  /** In the latest version that both sides know. */
  async send<Api extends keyof Requests>(api: Api, parameters: RequestOf<Api>): Promise<ResponseOf<Api>> {
    await this.connected;
    const exchange = this.broker.lookupRequest(API_KEYS[api], requests[api])(parameters);
    const response = { ...exchange.response, ...READERS[api]?.(exchange.request.apiVersion) };
    return this.broker.connectionPool.send({ ...exchange, response }) as Promise<ResponseOf<Api>>;
  }

  /** Requests that are under way fail at once. */
  close(): void {
    this.isClosed = true;
    for (const socket of this.sockets) socket.destroy(new Error("the connection was closed"));
  }
}
