import { rmSync } from "node:fs";
import fc from "fast-check";
import { afterAll } from "vitest";
import { closeGraphs, ROOT } from "./fixtures.js";

fc.configureGlobal({ seed: 20260105 });

afterAll(async () => {
  await closeGraphs();
  rmSync(ROOT, { recursive: true, force: true });
});
