import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import { expect, test } from "vitest";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
/** Programs with a command line of their own, and what is not the product's source. */
const SKIPPED = /^(\..*|cli|bench|scripts|examples|test|dist|build|node_modules)$/;
/** Where flags are made for another program, or are names in CSS. */
const NOT_MESSAGES = [
  "core/controls.ts",
  "features/sentence-encoder.ts",
  "platform/kubernetes/pods.ts",
  "serving/garbage-collection.ts",
  "console/pages/jobs/compare.tsx",
  "training/distributed/mpi.ts",
  "training/html.ts",
];

const FLAG = /(?<![\w-]|var\()--[a-z…][\w-]*/g;
/** A whole command says which interface it is for. */
const COMMAND = /^graphkin .*|`(graphkin|redis-cli) [^`]*`/g;

function textOf(node) {
  if (ts.isStringLiteralLike(node) || ts.isJsxText(node)) return node.text;
  if (!ts.isTemplateExpression(node)) return "";
  return [node.head, ...node.templateSpans.map(({ literal }) => literal)].map(({ text }) => text).join("…");
}

/** The flags that a file's strings spell, other than in the `cli` wording of `perSurface`. */
function flagsIn(path, source) {
  const found = [];
  const visit = (node) => {
    if (ts.isPropertyAssignment(node) && node.name.text === "cli") return;
    for (const [flag] of textOf(node).replace(COMMAND, "").matchAll(FLAG)) found.push(`${path}: ${flag}`);
    ts.forEachChild(node, visit);
  };
  if (source.includes("--")) visit(ts.createSourceFile(path, source, ts.ScriptTarget.Latest));
  return found;
}

test("the search finds flags in strings, templates and pages, and passes over the rest", () => {
  const source = `
    // --comment
    fail("Add --force.", \`Set --\${name}, or run \\\`graphkin load \${file} --whole\\\`.\`, perSurface({ cli: "--cli" }));
    const page = <p style="color: var(--ink)">Use --as-of {--count}</p>;`;
  expect(flagsIn("a.tsx", source)).toEqual(["a.tsx: --force", "a.tsx: --…", "a.tsx: --as-of"]);
});

test("no message that the library, the API or the console can show spells a flag: use core/controls.ts", () => {
  const paths = readdirSync(ROOT, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && !SKIPPED.test(entry.name))
    .flatMap(({ name }) => readdirSync(join(ROOT, name), { recursive: true }).map((path) => join(name, path)))
    .filter((path) => /\.tsx?$/.test(path) && !NOT_MESSAGES.includes(path));
  expect(paths).toContain("graph-store/store.ts");
  expect(paths.flatMap((path) => flagsIn(path, readFileSync(join(ROOT, path), "utf8")))).toEqual([]);
});
