import type { Area } from "./calls.js";
import type { Site } from "./site.js";

export function modelsArea(_site: Site) {
  return { calls: {} } satisfies Area;
}
