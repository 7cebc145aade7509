import { once } from "node:events";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { Envelope } from "../dispatcher.js";

export function envelopeOf({ id, headers }: FastifyRequest, reply: FastifyReply): Envelope {
  const { raw } = reply;
  return {
    id,
    authorization: headers.authorization,
    isCancelled: () => raw.destroyed,
    signal() {
      const controller = new AbortController();
      raw.once("close", () => controller.abort());
      if (raw.destroyed) controller.abort();
      return controller.signal;
    },
    async send(part) {
      if (!raw.headersSent)
        reply.hijack().raw.writeHead(200, { "content-type": "application/x-ndjson", "x-request-id": id });
      if (!raw.write(`${JSON.stringify(part)}\n`) && !raw.destroyed)
        await Promise.race([once(raw, "drain"), once(raw, "close")]);
    },
  };
}
