/**
 * Large byte arrays that many versions and jobs have in common, such as every node's id and its place in the graph. Each is
 * stored once, under its SHA-256, and is mapped and not read, so that a machine's processes share its pages too.
 *
 *     _shared/vN/bytes   one array
 *     _shared/index      JSON; see `indexShape`
 *
 * An array stays while a version's manifest names it, or it is among the latest inputs that jobs computed. Whoever adds
 * or removes any holds the lease `_shared`, and a version is saved within it, so no array is removed on its way into one.
 */

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { checkFormat } from "../../core/errors.js";
import { mappedCopyOf } from "../../core/large-arrays.js";
import type { Storage } from "../../storage/contract.js";
import { withLease } from "../../storage/leases.js";
import { digestOfBytes, digestOfFile } from "./digests.js";

/** A smaller array is cheap to keep again, and to compute again. */
export const SHARED_BYTES = 2 ** 20;

const FORMAT = 1;
const SERIES = "_shared";
const KEPT_INPUTS = 3;

const indexShape = z.object({
  format: z.int(),
  /** By digest, each array's blob. */
  blobs: z.record(z.string(), z.int()),
  /** The oldest first. `time` is when its job began to read the graph. */
  inputs: z.array(z.object({ key: z.string(), digest: z.string(), time: z.number() })),
});
type Index = z.output<typeof indexShape>;

function parseIndex(bytes: Buffer | undefined): Index {
  if (!bytes) return { format: FORMAT, blobs: {}, inputs: [] };
  const stored = JSON.parse(bytes.toString());
  checkFormat("The index of the models' shared arrays", stored.format, FORMAT);
  return indexShape.parse(stored);
}

export class SharedArrays {
  constructor(
    private readonly storage: Storage,
    /** The digests that versions name. */
    private readonly inUse: () => Promise<string[]>,
  ) {}

  /** Changes to it stay in this process. */
  async read(digest: string): Promise<Uint8Array> {
    const { blobs } = this.storage;
    const number = (await this.index()).blobs[digest];
    if (number === undefined) throw new Error("an array that it shares with other versions is missing");
    const directory = await blobs.fetch(SERIES, number);
    const path = join(directory, "bytes");
    try {
      if ((await digestOfFile(path)) !== digest)
        throw new Error("an array that it shares is not the one that was saved");
      return await mappedCopyOf(path);
    } finally {
      await blobs.release(directory);
    }
  }

  /** Stores those of `arrays`, by digest, that are not here whole, and has `save` write what names them. */
  holding<T>(arrays: ReadonlyMap<string, Uint8Array>, save: () => Promise<T>): Promise<T> {
    if (arrays.size === 0) return save();
    return withLease(this.storage.leases, SERIES, async () => {
      for (const [digest, bytes] of arrays) {
        if (await this.read(digest).catch(() => undefined)) continue;
        const number = await this.storage.blobs.add(SERIES, (directory) => writeFile(join(directory, "bytes"), bytes));
        await this.amend((index) => ({ ...index, blobs: { ...index.blobs, [digest]: number } }));
      }
      return save();
    });
  }

  /** What a job computed from all that `key` stands for. */
  async findInput(key: string): Promise<Uint8Array | undefined> {
    const found = (await this.index()).inputs.find((input) => input.key === key);
    return found && this.read(found.digest).catch(() => undefined);
  }

  async keepInput(key: string, bytes: Uint8Array, time: number): Promise<void> {
    const digest = await digestOfBytes(bytes);
    const withIt = ({ inputs, ...rest }: Index): Index => ({
      ...rest,
      inputs: [...inputs.filter((input) => input.key !== key), { key, digest, time }].slice(-KEPT_INPUTS),
    });
    await this.holding(new Map([[digest, bytes]]), () => this.amend(withIt));
    await this.sweep();
  }

  /** Forgets the inputs of jobs that began before `time`, and removes every array that nothing needs. Returns whether it removed any. */
  async sweep(time = Number.NEGATIVE_INFINITY): Promise<boolean> {
    const { blobs, leases } = this.storage;
    // A registry that has none may be read-only.
    if (!(await blobs.series()).includes(SERIES)) return false;
    return withLease(leases, SERIES, async () => {
      const before = await this.index();
      const inputs = before.inputs.filter((input) => input.time > time);
      const needed = new Set([...(await this.inUse()), ...inputs.map(({ digest }) => digest)]);
      const kept = Object.fromEntries(Object.entries(before.blobs).filter(([digest]) => needed.has(digest)));
      await this.amend((index) => ({ ...index, blobs: kept, inputs }));
      const spare = (await blobs.numbers(SERIES)).filter((number) => !Object.values(kept).includes(number));
      for (const number of spare) await blobs.remove(SERIES, number);
      await blobs.sweep(SERIES);
      return spare.length > 0;
    });
  }

  private async index(): Promise<Index> {
    return parseIndex(await this.storage.records.read(`${SERIES}/index`));
  }

  private amend(change: (index: Index) => Index): Promise<void> {
    return this.storage.records.amend(`${SERIES}/index`, (bytes) => {
      const changed = Buffer.from(JSON.stringify(change(parseIndex(bytes))));
      return bytes?.equals(changed) ? bytes : changed;
    });
  }
}
