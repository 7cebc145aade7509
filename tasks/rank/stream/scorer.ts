/** A stream's model, as a version has it, or as its workers have it now. */
import { within } from "../../../core/waiting.js";
import type { RawValue } from "../../../features/extractors/extractor.js";
import type { FeatureSet } from "../../../features/feature-set.js";
import { KeyEncoder } from "../../../features/key-encoder.js";
import { KeyedNetwork, type StreamPlan } from "../../../ranking/keyed-network.js";
import { ParameterSpace } from "../../../storage/redis/parameter-space.js";
import type { SparseReader, SparseRows } from "../../../training/sparse/contract.js";
import { FrozenStore } from "../../../training/sparse/frozen.js";
import { SharedStore } from "../../../training/sparse/shared-store.js";
import type { StreamState } from "../format.js";
import type { Label } from "../options.js";

export interface StreamSource {
  /** The versions that it builds on, the earliest first. */
  bases?: readonly StreamState[];
  /** A parameter store to read first, and the job's name in it. */
  live?: { address: string; name: string };
}

/** A parameter store that takes longer than this, or fails, is left alone for a while. */
const [PATIENCE, REST] = [250, 5000];

/** Reads the parameter store at `address`, and `frozen` whenever that does not answer, or has another run's parameters. */
async function freshReader(
  { address, name }: NonNullable<StreamSource["live"]>,
  { id, sparse }: StreamPlan,
  frozen: SparseReader,
): Promise<SparseReader & { close(): void }> {
  const connection = await (await import("../../../storage/redis/connection.js")).RedisConnection.connect(address);
  const store = new SharedStore(new ParameterSpace(connection, name), id, sparse);
  let restsUntil = 0;
  return {
    async pull(keys): Promise<SparseRows> {
      if (Date.now() < restsUntil) return frozen.pull(keys);
      const rows = await within(PATIENCE, store.pull(keys)).catch(() => undefined);
      if (!rows) restsUntil = Date.now() + REST;
      return rows ?? frozen.pull(keys);
    },
    close: () => connection.close(),
  };
}

export async function openStreamScorer(
  state: StreamState,
  features: FeatureSet,
  { centre, spread }: Label,
  { bases = [], live }: StreamSource,
): Promise<{ margins(rows: readonly RawValue[][]): Promise<Float32Array[]>; dispose(): void }> {
  const { stream } = state;
  const chain = [...bases, state].map(({ changes }) => changes);
  const frozen = new FrozenStore(stream.sparse, chain);
  const fresh = live && (await freshReader(live, stream, frozen));
  const encoder = new KeyEncoder(features);
  const network = new KeyedNetwork(stream);
  return {
    async margins(rows) {
      const keyed = encoder.encode(rows);
      const margins = await network.margins(keyed, await (fresh ?? frozen).pull(network.keysOf(keyed)));
      return [margins.map((margin) => centre + spread * margin)];
    },
    dispose() {
      network.dispose();
      fresh?.close();
    },
  };
}
