/** The management API: `POST /v1/AREA/VERB`. */
import type { z } from "zod";
import type { Closers } from "../../core/closing.js";
import type { ApiCall, Area } from "../../serving/http/api-calls.js";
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

type CallsOf<Name extends keyof typeof AREAS> = Awaited<ReturnType<(typeof AREAS)[Name]>>["calls"];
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

/** Gives every call by its name. `closers` is handed what each area needs done when the server stops. */
export async function openAreas(site: Site, closers: Closers): Promise<Map<string, ApiCall>> {
  const calls = new Map<string, ApiCall>();
  for (const [name, open] of Object.entries(AREAS)) {
    const area: Area = await open(site);
    closers.add({ close: () => area.close?.() });
    for (const [verb, call] of Object.entries(area.calls)) calls.set(`${name}/${verb}`, call);
  }
  return calls;
}
