/**
 * The people whom no audience of a store may hold. The records `suppression.0` to `suppression.f` each have the sorted
 * fingerprints that start with that hex digit, so adding one person to millions rewrites a sixteenth of them.
 */
import { bytesOf, FingerprintSet, fingerprintsFrom } from "../core/fingerprints.js";
import type { Records } from "./contract.js";
import { withRecords } from "./open.js";
import { decodeRecord, encodeRecord } from "./record-codec.js";

const FORMAT = 1;
const PREFIX = "suppression.";
const SHARDS = 16n;
const SHARD_WIDTH = 2n ** 64n / SHARDS;

function decode(bytes: Buffer | undefined): FingerprintSet {
  if (!bytes) return FingerprintSet.EMPTY;
  return new FingerprintSet(fingerprintsFrom(decodeRecord("The suppression list", FORMAT, bytes).arrays[0]));
}

async function readShards(records: Records, names: string[]): Promise<FingerprintSet> {
  const shards: Uint8Array[] = [];
  for (const name of names) shards.push(bytesOf(decode(await records.read(name)).values));
  return new FingerprintSet(fingerprintsFrom(Buffer.concat(shards)));
}

const opened = new WeakMap<object, SuppressionList>();

export class SuppressionList {
  private known?: { stamps: string; prints: FingerprintSet };

  /** `store` is the store's address. */
  constructor(private readonly store: string) {}

  /** All who ask about one open store share what has been read. */
  static of(store: { readonly address: string }): SuppressionList {
    const list = opened.get(store) ?? new SuppressionList(store.address);
    opened.set(store, list);
    return list;
  }

  /** Everyone who was on the list at the call. Asking again costs little until the list changes. */
  read(): Promise<FingerprintSet> {
    return withRecords(this.store, async (records) => {
      const shards = await records.list(PREFIX);
      const names = [...shards.keys()].sort();
      const stamps = JSON.stringify(names.map((name) => [name, shards.get(name)]));
      if (this.known?.stamps !== stamps) this.known = { stamps, prints: await readShards(records, names) };
      return this.known.prints;
    });
  }

  /** Repeating it is harmless, and completes one that was cut short. */
  add(prints: FingerprintSet): Promise<void> {
    return this.change(prints, (before, given) => FingerprintSet.union([before, given]));
  }

  remove(prints: FingerprintSet): Promise<void> {
    return this.change(prints, (before, given) => before.without(given));
  }

  private change(
    prints: FingerprintSet,
    combine: (before: FingerprintSet, given: FingerprintSet) => FingerprintSet,
  ): Promise<void> {
    return withRecords(this.store, async (records) => {
      for (let shard = 0n; shard < SHARDS; shard++) {
        const given = prints.between(shard * SHARD_WIDTH, (shard + 1n) * SHARD_WIDTH);
        if (given.size === 0) continue;
        await records.amend(`${PREFIX}${shard.toString(16)}`, (bytes) => {
          const before = decode(bytes);
          const after = combine(before, given);
          return after.size === before.size ? bytes : encodeRecord(FORMAT, {}, [bytesOf(after.values)]);
        });
      }
    });
  }
}

/** Adds one store's list to another's. Nobody leaves either. */
export async function copySuppressionList(from: string, to: string): Promise<void> {
  await new SuppressionList(to).add(await new SuppressionList(from).read());
}
