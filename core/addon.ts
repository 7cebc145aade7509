import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);
const root = (): string => dirname(require.resolve("#package"));

/** `GRAPHKIN_ADDON` names another build, such as a sanitized one. */
export const addonPath = (): string =>
  process.env.GRAPHKIN_ADDON ?? join(root(), "build", `graphkin-${process.platform}-${process.arch}.node`);

/** Runs scripts/build-addon.js, and returns the path of what it built. An error has the compiler's words in `stderr`. */
export function buildAddon(...flags: string[]): string {
  const script = join(root(), "scripts", "build-addon.js");
  return execFileSync(process.execPath, [script, ...flags], { stdio: "pipe", encoding: "utf8" }).trim();
}

/**
 * The native addon, or undefined where it cannot be built. An install that ran no scripts leaves none that suits this
 * machine, so the first use builds one.
 */
export function requireAddon<Functions>(): Functions | undefined {
  try {
    return require(addonPath()) as Functions;
  } catch {
    if (process.env.GRAPHKIN_ADDON !== undefined) return undefined;
  }
  // Threads and child processes inherit the outcome, so that none of them builds, or fails to, again.
  try {
    process.env.GRAPHKIN_ADDON = buildAddon();
  } catch {
    process.env.GRAPHKIN_ADDON = "none";
  }
  return requireAddon();
}
