import type { Area } from "./calls.js";
import type { Site } from "./site.js";

export function jobsArea(_site: Site) {
  return { calls: {} } satisfies Area;
}
