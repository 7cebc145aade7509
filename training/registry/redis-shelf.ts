/**
 *     PREFIX:{models}:last            a hash: for each name, the highest number that has been used
 *     PREFIX:{models}:NAME:live       the history
 *     PREFIX:{models}:NAME:versions   a hash: for each whole version, its files' numbers of chunks, as JSON
 *     PREFIX:{models}:NAME:vN         a hash of the chunks, by `FILE:NUMBER`
 */
import { createReadStream } from "node:fs";
import { appendFile, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { type Client, RedisConnection } from "../../graph-store/redis/connection.js";
import { formatHistory, parseHistory, type Shelf } from "./shelf.js";

const CHUNK_BYTES = 1 << 20;
const SWAP =
  "if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end redis.call('SET', KEYS[1], ARGV[2]) return 1";

export class RedisShelf implements Shelf {
  private readonly copies: string[] = [];

  private constructor(private readonly connection: RedisConnection) {}

  static async connect(url: string): Promise<RedisShelf> {
    return new RedisShelf(await RedisConnection.connect(url));
  }

  get name(): string {
    return this.connection.address.name;
  }

  names(): Promise<string[]> {
    return this.run((client) => client.hkeys(this.key("last")));
  }

  async versions(name: string): Promise<number[]> {
    return (await this.run((client) => client.hkeys(this.key(name, "versions")))).map(Number);
  }

  async add(name: string, write: (directory: string, version: number) => Promise<void>): Promise<number> {
    const version = await this.run((client) => client.hincrby(this.key("last"), name, 1));
    const [directory, key, counts]: [string, string, Record<string, number>] = [
      await this.newCopy(),
      this.key(name, `v${version}`),
      {},
    ];
    await write(directory, version);
    for (const file of await readdir(directory)) {
      counts[file] = 0;
      for await (const chunk of createReadStream(join(directory, file), { highWaterMark: CHUNK_BYTES })) {
        await this.run((client) => client.hset(key, `${file}:${counts[file]}`, chunk));
        counts[file]++;
      }
    }
    await this.run((client) => client.hset(this.key(name, "versions"), version, JSON.stringify(counts)));
    await this.connection.confirm();
    return version;
  }

  async fetch(name: string, version: number, files?: readonly string[]): Promise<string> {
    const counts: Record<string, number> = JSON.parse(
      (await this.run((client) => client.hget(this.key(name, "versions"), String(version)))) ?? "{}",
    );
    const directory = await this.newCopy();
    for (const file of files ?? Object.keys(counts)) {
      for (let at = 0; at < counts[file]; at++) {
        const chunk = await this.run((client) => client.hgetBuffer(this.key(name, `v${version}`), `${file}:${at}`));
        await appendFile(join(directory, basename(file)), chunk ?? "");
      }
    }
    return directory;
  }

  async remove(name: string, version: number): Promise<void> {
    await this.run((client) => client.hdel(this.key(name, "versions"), String(version)));
    await this.run((client) => client.unlink(this.key(name, `v${version}`)));
  }

  async history(name: string): Promise<number[]> {
    return parseHistory(await this.run((client) => client.get(this.key(name, "live"))));
  }

  async amendHistory(name: string, change: (history: number[]) => number[]): Promise<void> {
    for (;;) {
      const history = await this.history(name);
      const texts = [formatHistory(history), formatHistory(change(history))];
      if (await this.run((client) => client.eval(SWAP, 1, this.key(name, "live"), ...texts)))
        return this.connection.confirm();
    }
  }

  reportOf(name: string, version: number): string {
    return `graphkin models show ${name}@${version} --report report.html`;
  }

  async close(): Promise<void> {
    this.connection.close();
    for (const directory of this.copies.splice(0)) await rm(directory, { recursive: true, force: true });
  }

  private run<T>(work: (client: Client) => Promise<T>): Promise<T> {
    return this.connection.run(work);
  }

  private key(...parts: string[]): string {
    return [this.connection.address.prefix, "{models}", ...parts].join(":");
  }

  private async newCopy(): Promise<string> {
    return this.copies[this.copies.push(await mkdtemp(join(tmpdir(), "graphkin-"))) - 1];
  }
}
