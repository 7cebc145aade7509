import { spawnSync } from "node:child_process";
import { cpSync, existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { requireAddon } from "../../core/addon.js";
import { folder, needs } from "../fixtures.js";

const root = fileURLToPath(new URL("../..", import.meta.url));

/** What an install that ran no scripts leaves of the package, as far as the addon goes. */
function installed(files = {}) {
  const directory = folder(files);
  const sources = globSync(["*/native/*", "*/*/native/*"], { cwd: root, ignore: ["node_modules/**"] });
  for (const path of [...sources, "package.json", "scripts/build-addon.js", "dist/core/addon.js"])
    cpSync(join(root, path), join(directory, path));
  symlinkSync(join(root, "node_modules"), join(directory, "node_modules"));
  return directory;
}

function firstUse(cwd, env = {}) {
  const code = `
    import { addonPath, requireAddon } from "./dist/core/addon.js";
    console.log(JSON.stringify([typeof requireAddon()?.matmul, addonPath()]));`;
  const { stdout, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", code], {
    cwd,
    encoding: "utf8",
    env: { ...process.env, GRAPHKIN_ADDON: undefined, ...env },
  });
  expect(stdout, stderr).not.toBe("");
  return JSON.parse(stdout);
}

test("after an install that ran no scripts, the first use builds the addon, and later ones need no compiler", (context) => {
  needs(context, requireAddon() !== undefined, "a C++ compiler");
  const directory = installed();
  const built = ["function", expect.stringContaining(join(directory, "build"))];
  expect(firstUse(directory)).toEqual(built);
  expect(firstUse(directory, { CXX: "no-such-compiler" })).toEqual(built);
});

test("where the package cannot be written to, it is built in the user's cache", (context) => {
  needs(context, requireAddon() !== undefined, "a C++ compiler");
  // Permissions would not stop root, and a file in the folder's place stops anyone.
  const [kind, path] = firstUse(installed({ build: "" }));
  expect([kind, path]).toEqual(["function", expect.stringContaining(join("graphkin", "addon"))]);
  for (const each of [path, `${path}.sha256`]) rmSync(each);
});

test("with no compiler, there is no addon and no error", () => {
  const directory = installed();
  expect(firstUse(directory, { CXX: "no-such-compiler" })[0]).toBe("undefined");
  expect(existsSync(join(directory, "build", `graphkin-${process.platform}-${process.arch}.node`))).toBe(false);
});
