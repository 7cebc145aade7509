/**
 *     STEM:last              a hash: for each series, the highest number that has been used
 *     STEM:SERIES:versions   a hash: for each whole blob, its files' numbers of chunks, as JSON
 *     STEM:SERIES:vN         a hash of the chunks, by `FILE:NUMBER`
 *     STEM:SERIES:draft:ID   the same while it is written. It expires if its writer dies.
 */

import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { appendFile, readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { GraphkinError } from "../../core/errors.js";
import type { Blobs } from "../contract.js";
import { RemoteBlobs } from "../remote-blobs.js";
import type { Client, RedisConnection } from "./connection.js";

const CHUNK_BYTES = 1 << 20;
const DRAFT_SECONDS = 300;
const ADD_CHUNK = `redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) return redis.call('EXPIRE', KEYS[1], ${DRAFT_SECONDS})`;
/** Takes the draft, its place and the list of blobs; the number, its counts, and whether it must be listed already. */
const PUBLISH = `
if redis.call('EXISTS', KEYS[1]) == 0 then return redis.call('HGET', KEYS[3], ARGV[1]) == ARGV[2] and 1 or 0 end
if ARGV[3] == '1' and redis.call('HEXISTS', KEYS[3], ARGV[1]) == 0 then return redis.call('DEL', KEYS[1]) end
redis.call('RENAME', KEYS[1], KEYS[2])
redis.call('PERSIST', KEYS[2])
redis.call('HSET', KEYS[3], ARGV[1], ARGV[2])
return 1`;

const REMOVE = "redis.call('HDEL', KEYS[1], ARGV[1]) return redis.call('UNLINK', KEYS[2])";

export class RedisBlobs extends RemoteBlobs implements Blobs {
  constructor(
    private readonly connection: RedisConnection,
    private readonly stem: string,
  ) {
    super();
  }

  series(): Promise<string[]> {
    return this.run((client) => client.hkeys(this.key("last")));
  }

  async numbers(series: string): Promise<number[]> {
    return (await this.run((client) => client.hkeys(this.key(series, "versions")))).map(Number);
  }

  async fetch(series: string, number: number, files?: readonly string[]): Promise<string> {
    const counts: Record<string, number> = JSON.parse(
      (await this.run((client) => client.hget(this.key(series, "versions"), String(number)))) ?? "{}",
    );
    const directory = this.addCopy();
    for (const file of files ?? Object.keys(counts)) {
      if (counts[file] === 0) await appendFile(join(directory, basename(file)), "");
      for (let at = 0; at < counts[file]; at++) {
        const chunk = await this.run((client) => client.hgetBuffer(this.key(series, `v${number}`), `${file}:${at}`));
        await appendFile(join(directory, basename(file)), chunk ?? "");
      }
    }
    return directory;
  }

  async remove(series: string, number: number): Promise<void> {
    await this.run((client) =>
      client.eval(REMOVE, 2, this.key(series, "versions"), this.key(series, `v${number}`), number),
    );
  }

  async sweep(): Promise<void> {}

  private run<T>(work: (client: Client) => Promise<T>): Promise<T> {
    return this.connection.run(work);
  }

  private key(...parts: string[]): string {
    return [this.stem, ...parts].join(":");
  }

  protected takeNumber(series: string): Promise<number> {
    return this.run((client) => client.hincrby(this.key("last"), series, 1));
  }

  protected async publish(series: string, number: number, directory: string, isReplacement: boolean): Promise<void> {
    const draft = this.key(series, "draft", randomUUID());
    const counts: Record<string, number> = {};
    // Redis has no empty hash, and the files may all be empty.
    await this.run((client) => client.eval(ADD_CHUNK, 1, draft, "", ""));
    for (const file of await readdir(directory)) {
      counts[file] = 0;
      for await (const chunk of createReadStream(join(directory, file), { highWaterMark: CHUNK_BYTES })) {
        await this.run((client) => client.eval(ADD_CHUNK, 1, draft, `${file}:${counts[file]}`, chunk));
        counts[file]++;
      }
    }
    const keys = [draft, this.key(series, `v${number}`), this.key(series, "versions")];
    const values = [number, JSON.stringify(counts), Number(isReplacement)];
    if (!(await this.run((client) => client.eval(PUBLISH, keys.length, ...keys, ...values))))
      throw new GraphkinError(
        "unavailable",
        `${this.connection.address.name} lost version ${number} of ${series} as it was written.`,
        "Try again.",
      );
    await this.connection.confirm();
  }
}
