/** The management API: `POST /v1/AREA/VERB`. */
import type { z } from "zod";
import type { ApiCall } from "../../serving/http/api-calls.js";
import { audiencesArea } from "./audiences.js";
import { debugArea } from "./debug.js";
import { experimentsArea } from "./experiments.js";
import { featuresArea } from "./features.js";
import { graphArea } from "./graph.js";
import { jobsArea } from "./jobs.js";
import { modelsArea } from "./models.js";
import { scenesArea } from "./scenes.js";
import { serverArea } from "./server.js";
import type { Site } from "./site.js";
import { suppressionArea } from "./suppression.js";
import { uploadsArea } from "./uploads.js";

const AREAS = {
  server: serverArea,
  graph: graphArea,
  uploads: uploadsArea,
  audiences: audiencesArea,
  suppression: suppressionArea,
  jobs: jobsArea,
  features: featuresArea,
  models: modelsArea,
  scenes: scenesArea,
  debug: debugArea,
  experiments: experimentsArea,
};

type CallsOf<Name extends keyof typeof AREAS> = ReturnType<(typeof AREAS)[Name]>;
type Entry = {
  [Name in keyof typeof AREAS]: {
    [Verb in keyof CallsOf<Name> & string]: { name: `${Name}/${Verb}`; call: CallsOf<Name>[Verb] };
  }[keyof CallsOf<Name> & string];
}[keyof typeof AREAS];
type Calls = { [Each in Entry as Each["name"]]: Each["call"] };

/** The names of the calls of one kind, such as `models/list`. */
export type ApiName<Kind extends ApiCall["kind"] = ApiCall["kind"]> = {
  [Name in keyof Calls]: Calls[Name]["kind"] extends Kind ? Name : never;
}[keyof Calls];
export type ApiRequest<Name extends keyof Calls> = z.input<Calls[Name]["request"]>;
export type ApiReply<Name extends keyof Calls> = Awaited<ReturnType<Calls[Name]["handle"]>>;

/** Gives every call by its name. */
export function apiCalls(site: Site): Map<string, ApiCall> {
  const calls = new Map<string, ApiCall>();
  for (const [name, callsOf] of Object.entries(AREAS))
    for (const [verb, call] of Object.entries<ApiCall>(callsOf(site))) calls.set(`${name}/${verb}`, call);
  return calls;
}
