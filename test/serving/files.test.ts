import { once } from "node:events";
import { request } from "node:http";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { until } from "../../bench/services/server.js";
import { Access } from "../../serving/access.js";
import { Admission } from "../../serving/admission.js";
import { Dispatcher } from "../../serving/dispatcher.js";
import { downloadCall, uploadCall } from "../../serving/http/api-calls.js";
import { listenHttp } from "../../serving/http/server.js";
import { ServerMetrics } from "../../serving/metrics.js";

const [MB, HOST, TOKENS] = [2 ** 20, "127.0.0.1", { read: "r".repeat(16), admin: "a".repeat(16) }];
const seen = { bytes: 0, failure: undefined };
let listener;

const put = uploadCall({
  summary: "Counts bytes.",
  request: z.object({ name: z.string() }),
  maxBytes: 5 * MB,
  async handle({ name }, body) {
    Object.assign(seen, { bytes: 0, failure: undefined });
    try {
      for await (const chunk of body) seen.bytes += chunk.length;
    } catch (error) {
      seen.failure = error.code;
      throw error;
    }
    return { name, bytes: seen.bytes };
  },
});
const take = downloadCall({
  summary: "Gives a file.",
  needs: "read",
  request: z.object({ name: z.string() }),
  handle: async ({ name }) => ({ name, body: Readable.from(["a,", "b\n"]) }),
});

beforeAll(async () => {
  const dispatcher = new Dispatcher(undefined, new Access(HOST, TOKENS), new Admission(), new ServerMetrics(), 4);
  const api = new Map(Object.entries({ "file/put": put, "file/take": take }));
  listener = await listenHttp(dispatcher, { host: HOST, port: 0, hostNames: [], metrics: async () => "", api });
});
afterAll(() => listener.close(0));

const start = (path, role, headers = {}) =>
  request({
    host: HOST,
    port: listener.port,
    path,
    method: "POST",
    agent: false,
    headers: { authorization: `Bearer ${TOKENS[role]}`, connection: "keep-alive", ...headers },
  }).on("error", () => {});
const upload = (role, headers) => start("/v1/file/put?name=007", role, { "content-type": "text/csv", ...headers });

async function replyTo(sending) {
  const [response] = await once(sending, "response");
  return [response.statusCode, await json(response).finally(() => sending.destroy())];
}

test("an upload may be larger than a JSON request, up to its own limit", async () => {
  expect(await replyTo(upload("admin").end(Buffer.alloc(5 * MB)))).toEqual([200, { name: "007", bytes: 5 * MB }]);
});

test("the read token, and a declared size past the limit, are refused before the file is sent", async () => {
  for (const [role, size, status] of [
    ["read", MB, 403],
    ["admin", 6 * MB, 413],
  ]) {
    const sending = upload(role, { "content-length": size });
    sending.flushHeaders();
    expect((await replyTo(sending))[0]).toBe(status);
  }
});

test("an upload of no declared size is stopped at the limit, and told why", async () => {
  const sending = upload("admin");
  sending.write(Buffer.alloc(8 * MB));
  const [status, { error }] = await replyTo(sending);
  expect([status, seen.bytes <= 5 * MB]).toEqual([413, true]);
  expect(error.message).toMatch(/larger than the limit of 5 MB/);
});

test("an upload that is cut short never looks whole", async () => {
  const sending = upload("admin");
  sending.write("half");
  await until("the first bytes", () => seen.bytes === 4);
  sending.destroy();
  expect(await until("the failure", () => seen.failure)).toBe("cancelled");
});

test("a download's name stays text in its header", async () => {
  const name = 'año\'s "list"\r\nx-more: 1.csv';
  const [response] = await once(
    start("/v1/file/take", "read", { "content-type": "application/json" }).end(JSON.stringify({ name })),
    "response",
  );
  const [, encoded] = /^attachment; filename\*=UTF-8''([\w.%-]+)$/.exec(response.headers["content-disposition"]);
  expect([decodeURIComponent(encoded), (await response.toArray()).join("")]).toEqual([name, "a,b\n"]);
});
