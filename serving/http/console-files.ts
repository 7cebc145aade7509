import { createRequire } from "node:module";
import { dirname } from "node:path";
import fastifyStatic from "@fastify/static";
import type { FastifyInstance } from "fastify";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  // A model's report is one file with its styles inside, and its frame inherits this policy.
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

/** Serves the console's bundle at `/`. It holds no data, so it needs no token. */
export async function addConsole(app: FastifyInstance): Promise<void> {
  await app.register(fastifyStatic, {
    root: dirname(createRequire(import.meta.url).resolve("#console")),
    decorateReply: false,
    setHeaders: (reply) => reply.header("content-security-policy", POLICY).header("referrer-policy", "same-origin"),
  });
}
