import { badInput, GraphkinError } from "../core/errors.js";
import { GraphkinClient } from "./client.js";
import type { CheckedConfig } from "./config.js";
import type { Reply } from "./messages.js";
import type { Request } from "./requests.js";

/** Names that stand for a user's own service, which implements `Predict`. Only the config can say where one is. */
export class RemoteModels {
  private readonly clients = new Map<string, GraphkinClient>();

  constructor(models: CheckedConfig["models"]) {
    for (const [name, { grpc, tls, token_env, timeout }] of Object.entries(models)) {
      const token = token_env && process.env[token_env];
      if (token_env && !token) throw badInput(`The token of the model ${name} is not set.`, `Set ${token_env}.`);
      this.clients.set(name, new GraphkinClient({ servers: [grpc], tls, token, timeout }));
    }
  }

  has(name: string): boolean {
    return this.clients.has(name);
  }

  async predict(request: Request<"predict">): Promise<Reply<"predict">> {
    const { model, rows, items, features } = request;
    const failing = (reason: string): GraphkinError =>
      new GraphkinError("unavailable", `The service of the model ${model} ${reason}`, "Check that service.");
    const reply = await (this.clients.get(model) as GraphkinClient).predict(request).catch((error: GraphkinError) => {
      throw error.code === "bad-input" ? error : failing(`failed: ${error.message.replace(/\.?$/, ".")}`);
    });
    const count = rows?.length || items?.length || features?.length || 0;
    if (
      ![reply, ...(reply.labels ?? [])].every(({ scores }) => scores.length === count && scores.every(Number.isFinite))
    )
      throw failing(`did not give a score for each of the ${count} rows.`);
    return { ...reply, model };
  }

  close(): void {
    for (const client of this.clients.values()) client.close();
  }
}
