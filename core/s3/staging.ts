/** Files are read and written on a disk, so an object of S3 has a copy there, in a folder that goes when the process ends. */
import { createHash, randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { mkdir, readdir, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { isS3, pathWithin } from "../paths.js";
import { TemporaryFolder } from "../temporary-folder.js";
import type { S3Client } from "./client.js";

const AT_ONCE = 8;

let client: Promise<S3Client> | undefined;
let folder: string | undefined;
/** The tag of each object that has a copy. */
const tags = new Map<string, string>();

/** AWS's library is large, and loads only when it is first needed. */
export function s3(): Promise<S3Client> {
  client ??= import("./client.js").then(({ S3Client }) => new S3Client());
  return client;
}

function ownFolder(): string {
  if (folder) return folder;
  const made = new TemporaryFolder();
  process.on("exit", () => made.closeSync());
  folder = made.path;
  return folder;
}

/** A path on the disk that nothing has, and that ends as `name` does. */
export const stagingPath = (name = ""): string => join(ownFolder(), `${randomUUID()}-${basename(name).slice(-60)}`);

export function stagingFolder(): string {
  const path = stagingPath();
  mkdirSync(path);
  return path;
}

/** Where to read a file: its own path, or that of the copy which `bring` has made. */
export function onDisk(path: string): string {
  if (!isS3(path)) return path;
  return join(ownFolder(), `${createHash("sha256").update(path).digest("hex")}-${basename(path).slice(-40)}`);
}

/** Runs `work` on a few items at a time. */
export async function inBatches<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  for (let at = 0; at < items.length; at += AT_ONCE) await Promise.all(items.slice(at, at + AT_ONCE).map(work));
}

/** Makes or refreshes the copies of those files that are in S3. */
export function bring(paths: readonly string[]): Promise<void> {
  return inBatches(paths.filter(isS3), async (url) => {
    if (tags.has(url) && tags.get(url) === (await (await s3()).head(url))?.tag) return;
    const draft = stagingPath();
    const tag = await (await s3()).download(url, draft);
    await rename(draft, onDisk(url));
    tags.set(url, tag);
  });
}

/** Removes a file's copy, if it has one. */
export async function forget(path: string): Promise<void> {
  if (tags.delete(path)) await rm(onDisk(path));
}

/** A folder's own path, or that of a copy of it. */
export async function bringFolder(path: string): Promise<string> {
  if (!isS3(path)) return path;
  const [root, copy] = [pathWithin(path, "./"), stagingFolder()];
  await inBatches(await (await s3()).list(root), async ({ url }) => {
    // A key may hold `..`, which must not lead out of the copy.
    const file = join(copy, join("/", url.slice(root.length)));
    await mkdir(dirname(file), { recursive: true });
    await (await s3()).download(url, file);
  });
  return copy;
}

/** Uploads a file, or a folder. A folder's graph.yaml goes last, so whoever finds it finds the rest. */
export async function send(path: string, url: string): Promise<void> {
  if (!(await stat(path)).isDirectory()) return (await s3()).upload(path, url);
  const names = await readdir(path);
  for (const isLast of [false, true])
    await inBatches(
      names.filter((name) => (name === "graph.yaml") === isLast),
      (name) => send(join(path, name), pathWithin(url, name)),
    );
}
