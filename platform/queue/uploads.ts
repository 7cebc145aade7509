/**
 * Files that were sent to a server. Requests name them by id, and never by path:
 *
 *     uploads/ID   {"format": 1, …Upload}, written last
 *     tables       the bytes, under a tamed form of the sender's name for them; see file-sets.ts
 */
import { randomBytes } from "node:crypto";
import { createWriteStream } from "node:fs";
import { copyFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { z } from "zod";
import { sum } from "../../core/arrays.js";
import { badInput, GraphkinError, quoted } from "../../core/errors.js";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import { DAY } from "../../core/time.js";
import type { Dialect } from "../../loaders/tables/dialect.js";
import { formatOf } from "../../loaders/tables/files.js";
import type { Storage } from "../../storage/contract.js";
import { FileSets } from "./file-sets.js";
import { readVersioned, writeVersioned } from "./versioned-record.js";

export const UPLOAD_LIMITS = { fileBytes: 2 ** 30, totalBytes: 10 * 2 ** 30, files: 500, days: 7 };
const MAX_NAME_BYTES = 200;

export const uploadId = z.string().regex(/^[0-9a-f]{16}$/, "expected the id of an upload");

export interface Preview {
  columns: string[];
  rows: number;
  /** The first rows, with long cells cut short. */
  head: (string | null)[][];
  /** What a source must say for the table to be read so, where it must say anything. */
  dialect?: Dialect;
  /** Those of a workbook that has several. */
  sheets?: string[];
}

export interface Upload {
  id: string;
  name: string;
  bytes: number;
  created: number;
  expires: number;
  /** A list of ids has none, since only a graph can tell its header from its first id. */
  preview?: Preview;
}

/** Where an upload lies, and what its sender calls it. */
export interface NamedFile {
  path: string;
  name: string;
}

/** The extension picks the reader, and the stem names the guessed type. */
const fileIn = (directory: string, name: string): NamedFile => ({
  path: join(directory, name.replace(/[^\p{L}\p{N}._-]/gu, "_").replace(/^\./, "_.")),
  name,
});

export class Uploads {
  private readonly files: FileSets;

  constructor(
    private readonly storage: Storage,
    private readonly scratch: string,
    readonly limits: typeof UPLOAD_LIMITS,
  ) {
    this.files = new FileSets(storage, "tables");
  }

  /** Keeps `body` if `inspect` accepts it. */
  async add(
    name: string,
    body: AsyncIterable<Uint8Array>,
    inspect: (file: NamedFile) => Promise<Preview | undefined>,
  ): Promise<Upload> {
    if (name === "" || Buffer.byteLength(name) > MAX_NAME_BYTES || /\p{Cc}/u.test(name))
      throw badInput(`${quoted(name)} cannot name a file.`, `Give it a name of up to ${MAX_NAME_BYTES} bytes.`);
    formatOf(name);
    const check = await this.roomCheck(name);
    const id = randomBytes(8).toString("hex");
    const created = Date.now();
    const upload: Upload = { id, name, bytes: 0, created, expires: created + this.limits.days * DAY };
    async function* counted(): AsyncGenerator<Uint8Array> {
      for await (const chunk of body) {
        upload.bytes += chunk.length;
        check(upload.bytes);
        yield chunk;
      }
    }
    return TemporaryFolder.use(async (directory) => {
      const file = fileIn(directory, name);
      await pipeline(counted, createWriteStream(file.path));
      if (upload.bytes === 0) throw badInput(`${name} is empty.`, "Give it some rows.");
      upload.preview = await inspect(file);
      await this.keep(upload, directory);
      return upload;
    }, this.scratch);
  }

  /** `directory` has its file, and no other. */
  keep(upload: Upload, directory: string): Promise<void> {
    return this.files.put(upload.id, directory, () => this.write(upload.id, upload));
  }

  /** Newest first. */
  async list(): Promise<Upload[]> {
    const found = await Promise.all((await this.ids()).map((id) => this.read(id)));
    return found.filter((upload) => upload !== undefined).sort((a, b) => b.created - a.created);
  }

  async get(id: string): Promise<Upload> {
    const upload = uploadId.safeParse(id).success ? await this.read(id) : undefined;
    if (upload) return upload;
    throw new GraphkinError(
      "not-found",
      `There is no upload ${quoted(id)}.`,
      `Upload the file again: uploads are kept for ${this.limits.days} days.`,
    );
  }

  /** The files last until `work` ends. */
  async use<T>(ids: readonly string[], work: (files: NamedFile[]) => Promise<T>): Promise<T> {
    if (ids.length === 0) return work([]);
    const { id, name } = await this.get(ids[0]);
    return this.files.use(id, (directory) =>
      this.use(ids.slice(1), (rest) => work([fileIn(directory, name), ...rest])),
    );
  }

  /** Puts `draft` in the place of an upload's file. The record goes first: a repeat after a crash starts from the file. */
  async replace(upload: Upload, draft: string): Promise<void> {
    const { id, name } = await this.get(upload.id);
    await this.write(id, { ...upload, bytes: (await stat(draft)).size });
    await this.files.replace(id, (directory) => copyFile(draft, fileIn(directory, name).path));
  }

  async remove(id: string): Promise<void> {
    await this.write(uploadId.parse(id), undefined);
    await this.sweep();
  }

  /** Removes the uploads that have expired, other than those `inUse`. */
  async prune(inUse: readonly string[], now = Date.now()): Promise<void> {
    for (const { id, expires } of await this.list()) if (now > expires && !inUse.includes(id)) await this.remove(id);
  }

  sweep(): Promise<void> {
    return this.files.sweep(() => this.ids());
  }

  private async roomCheck(name: string): Promise<(bytes: number) => void> {
    const { totalBytes, files } = this.limits;
    const kept = await this.list();
    const room = totalBytes - sum(kept.map(({ bytes }) => bytes));
    return (bytes) => {
      if (bytes > room || kept.length >= files)
        throw new GraphkinError(
          "overloaded",
          `There is no room for ${name}: the server keeps up to ${files} uploads, of ${totalBytes / 2 ** 30} GB in all.`,
          "Delete uploads that you no longer need.",
        );
    };
  }

  private async ids(): Promise<string[]> {
    return [...(await this.storage.records.list("uploads/")).keys()].map((name) => name.split("/")[1]);
  }

  private read(id: string): Promise<Upload | undefined> {
    return readVersioned(this.storage.records, `uploads/${id}`, `The upload ${id}`);
  }

  private write(id: string, upload: Upload | undefined): Promise<void> {
    return writeVersioned(this.storage.records, `uploads/${id}`, upload);
  }
}
