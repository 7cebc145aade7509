import { spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import { folder } from "../fixtures.js";

const MODULE = new URL("../../dist/core/temporary-folder.js", import.meta.url);

test("a killed process's folder goes when the next process makes one, and one that is in use stays", async () => {
  const TMPDIR = folder();
  const run = (code) =>
    spawnSync(process.execPath, ["--input-type=module", "-e", `import { TemporaryFolder } from "${MODULE}"; ${code}`], {
      env: { ...process.env, TMPDIR },
      encoding: "utf8",
    }).stdout;
  const abandoned = run('process.stdout.write(new TemporaryFolder().path, () => process.kill(process.pid, "SIGKILL"))');
  const inUse = new TemporaryFolder(TMPDIR);

  run("await TemporaryFolder.use(async () => {})");
  expect([abandoned, inUse.path].map(existsSync)).toEqual([false, true]);
  await inUse.close();
  expect(readdirSync(TMPDIR)).toEqual([]);
});
