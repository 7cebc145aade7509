import type { Area } from "./calls.js";
import type { Site } from "./site.js";

export function experimentsArea(_site: Site) {
  return { calls: {} } satisfies Area;
}
