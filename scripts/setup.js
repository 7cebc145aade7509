// Installs the dependencies when the lock file has changed, then builds. Standard output stays free for results.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command) => execSync(command, { stdio: ["ignore", 2, 2] });

if (modified("node_modules/.package-lock.json") + 2000 < modified("package-lock.json")) run("npm ci --include=dev");
run("npm run --silent build");
