import { createHash, randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { digestOfFile } from "../../training/registry/digests.js";
import { folder } from "../fixtures.js";

test.each([0, 1000, 2 ** 22 + 3])("a file of %i bytes has its SHA-256, on this thread or another", async (size) => {
  const path = join(folder(), "weights");
  const bytes = randomBytes(size);
  writeFileSync(path, bytes);
  expect(await digestOfFile(path)).toBe(createHash("sha256").update(bytes).digest("hex"));
});
