import { randomUUID } from "node:crypto";
import type { Logger } from "pino";
import type { z } from "zod";
import { checkShape } from "../core/config-file.js";
import { writeFailure } from "../core/disk-errors.js";
import { GraphkinError, messageOf } from "../core/errors.js";
import type { Access, Role } from "./access.js";
import type { Admission } from "./admission.js";
import type { Call, Handlers } from "./handlers.js";
import type { ServerMetrics } from "./metrics.js";
import { type CallName, REQUESTS } from "./requests.js";

export interface Envelope extends Call {
  id: string;
  authorization?: string;
}

/** The caller's own id for the request, if it is a plain one. */
export const requestId = (given: unknown): string =>
  typeof given === "string" && /^[\w.:-]{1,100}$/.test(given) ? given : randomUUID();

export interface Procedure {
  needs: Role;
  request: z.ZodType;
  /** The most requests to have in hand, where that is not the server's usual number. */
  limit?: number;
  handle(request: unknown, call: Envelope): Promise<object | undefined>;
}

/** Each scene has a limit of its own. */
const LIMITS: Record<string, number> = { audience: 2, lookalike: 4, updates: 64, recommend: Number.POSITIVE_INFINITY };
const CHANGING = ["updates", "feedback"];

export const roleFor = (name: CallName): Role => (CHANGING.includes(name) ? "write" : "read");

/** What every request goes through, on either protocol: access, load shedding, checking, metrics and the log. */
export class Dispatcher {
  constructor(
    private readonly handlers: Handlers,
    readonly access: Access,
    private readonly admission: Admission,
    private readonly metrics: ServerMetrics,
    private readonly maxPending: number,
    private readonly logger?: Logger,
  ) {}

  /** Runs a call of the contract. */
  dispatch(name: CallName, request: unknown, envelope: Envelope): Promise<object | undefined> {
    const handle: Procedure["handle"] = (checked) => this.handlers[name](checked as never, envelope);
    return this.run(
      name,
      { needs: roleFor(name), request: REQUESTS[name], limit: LIMITS[name], handle },
      request,
      envelope,
    );
  }

  /** Whatever goes wrong, it throws a `GraphkinError`. */
  async run(name: string, procedure: Procedure, request: unknown, envelope: Envelope): Promise<object | undefined> {
    const start = performance.now();
    let status = "ok";
    try {
      this.access.check(envelope.authorization, procedure.needs);
      const problem = `The server has too many ${name} requests in hand.`;
      return await this.admission.admit(name, procedure.limit ?? this.maxPending, problem, () =>
        procedure.handle(
          checkShape(procedure.request, request, () => "The request"),
          envelope,
        ),
      );
    } catch (cause) {
      const known = writeFailure(cause, "Graphkin's data");
      const error =
        known instanceof GraphkinError
          ? known
          : new GraphkinError("failed", "The server failed.", `Its log has the cause, under ${envelope.id}.`);
      if (error !== known) this.logger?.error({ request: envelope.id, err: cause }, "failed");
      else if (error !== cause) this.logger?.warn({ request: envelope.id, reason: messageOf(cause) }, "cannot write");
      status = error.code;
      throw error;
    } finally {
      const ms = performance.now() - start;
      this.metrics.requests.observe({ call: name, model: envelope.model ?? "", status }, ms / 1000);
      // An open console asks again every few seconds.
      const isRoutine = status === "ok" && procedure.needs === "read" && !(name in REQUESTS);
      // A line for each refusal would add to the load that caused it.
      if (status !== "overloaded")
        this.logger?.[isRoutine ? "debug" : "info"]({
          request: envelope.id,
          call: name,
          model: envelope.model,
          status,
          ms: Math.round(100 * ms) / 100,
        });
    }
  }
}
