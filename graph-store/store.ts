/**
 * A store is some generations of a graph, and a pointer, in JSON:
 *
 *     {"format": 2, "generation": LIVE, "previous": {"generation": NAME, "until": TIME}}
 *
 * Replacing the pointer is what makes a load live. `previous` is what a rollback returns to. A store of format 1 is
 * upgraded when it is first opened, or on Redis, first written to.
 */

import { z } from "zod";
import { closing } from "../core/closing.js";
import { option, perSurface, serverOption } from "../core/controls.js";
import { checkFormat, damagedStore, GraphkinError, hasCode } from "../core/errors.js";
import { refuseNetworkStore } from "../core/network-mount.js";
import type { Progress } from "../core/progress.js";
import { poll } from "../core/waiting.js";
import { isRedis } from "../storage/is-redis.js";
import { withLease } from "../storage/leases.js";
import { EmbeddedEngine } from "./embedded/engine.js";
import type { Engine, KeyValues } from "./key-values.js";

export const DEFAULT_STORE = ".graphkin/store";
const STORE_FORMAT = 2;

const generation = z.string().regex(/^g-[0-9a-f]{16}(-\d+)?$/);
const pointerShape = z.object({ generation, previous: z.object({ generation, until: z.number() }).optional() });
export type Pointer = z.output<typeof pointerShape>;

interface StoredPointer {
  pointer: Pointer;
  text: string;
  isOld: boolean;
}

/** Makes a generation live. Writers wait from the start of `lastStep`. */
export type Publish = (pointer: Pointer, lastStep?: () => Promise<void>) => Promise<void>;

/** The source of a copy is only read, and left in its format. Neither it nor a backup needs a local disk. */
export type Purpose = "source" | "backup";

const pointerText = (pointer: Pointer): string => `${JSON.stringify({ format: STORE_FORMAT, ...pointer })}\n`;

const namedBy = (pointer: Pointer | undefined): string[] =>
  [pointer?.generation, pointer?.previous?.generation].filter((name) => name !== undefined);

export class Store {
  private constructor(
    readonly address: string,
    readonly engine: Engine,
    private readonly purpose?: Purpose,
  ) {}

  /** `address` is a directory, or a Redis URL. */
  static async at(address: string = DEFAULT_STORE, purpose?: Purpose): Promise<Store> {
    if (isRedis(address, serverOption("store")))
      return new Store(address, await (await import("./redis/engine.js")).RedisEngine.connect(address), purpose);
    if (!purpose) refuseNetworkStore(address);
    return new Store(address, new EmbeddedEngine(address), purpose);
  }

  static use<T>(address: string | undefined, work: (store: Store) => Promise<T>, purpose?: Purpose): Promise<T> {
    return closing(Store.at(address, purpose), work);
  }

  get name(): string {
    return this.engine.name;
  }

  async pointer(role: "reader" | "writer" = "writer"): Promise<Pointer | undefined> {
    return (await this.readPointer(role))?.pointer;
  }

  /** Pins the live generation, or a named one. */
  async open(role: "reader" | "writer" = "reader", named?: string): Promise<KeyValues> {
    const stored = await this.readPointer(role);
    const name = named ?? stored?.pointer.generation;
    if (!name) throw this.absence();
    const refusal = stored?.isOld ? await this.upgradeOrRefuse(stored, role) : undefined;
    const records = await this.engine.attach(name, role, refusal);
    if (records) return records;
    // A load may have replaced the generation between the two reads.
    if (!named && (await this.pointer(role))?.generation !== name) return this.open(role);
    throw damagedStore(this.name, `its generation ${name} is missing`);
  }

  /** Whether `name` is live. If it is, whatever its log held at the call will reach any later generation. */
  async isLive(name: string): Promise<boolean> {
    await poll(async () => !(await this.engine.leases.isHeld("flip")), 10);
    return (await this.pointer())?.generation === name;
  }

  /** Runs the one load that may run. If it fails, dies or does not publish, nothing changes. */
  async replace<T>(
    work: (pointer: Pointer | undefined, publish: Publish) => Promise<T>,
    progress: Progress,
  ): Promise<T> {
    const { engine } = this;
    await this.upgrade(await this.readPointer("writer"));
    const onWait = (): void => progress.notice(`Another load is writing to ${this.name}; waiting for it.`);
    const publish: Publish = (pointer, lastStep) =>
      withLease(engine.leases, "flip", async () => {
        await lastStep?.();
        await engine.writePointer(pointerText(pointer));
      });
    return withLease(engine.leases, "load", async () => work(await this.sweep(), publish).finally(this.sweep), onWait);
  }

  /** Removes the generations that were replaced and that nobody reads any more, unless a load is running. */
  async removeUnused(): Promise<void> {
    const pointer = await this.pointer();
    if ((await this.engine.generations()).length <= namedBy(pointer).length) return;
    const lock = await this.engine.leases.tryAcquire("load");
    if (lock) await this.sweep().finally(() => lock.release());
  }

  close(): Promise<void> {
    return this.engine.close();
  }

  absence(): GraphkinError {
    return new GraphkinError(
      "not-found",
      `There is no graph in ${this.name}.`,
      perSurface({
        cli: `Run \`graphkin load graph.yaml\` first, or name another store with ${option("store")}.`,
        library: "Call `loadGraph` first, or name another store.",
        api: "Load one first, with a job of the kind `load`.",
        other: "Load one first, with “Load tables” on the Graph page.",
      }),
    );
  }

  /** The caller holds the load's lease. */
  private readonly sweep = async (): Promise<Pointer | undefined> => {
    const pointer = await this.pointer();
    await this.engine.sweep(namedBy(pointer));
    return pointer;
  };

  private async readPointer(role: "reader" | "writer"): Promise<StoredPointer | undefined> {
    const text = await this.engine.readPointer(role);
    if (text === undefined) return undefined;
    let parsed: { format?: unknown } | null;
    try {
      parsed = JSON.parse(text);
    } catch {
      throw damagedStore(this.name, "the record that names its graph is not JSON");
    }
    const isOld = parsed?.format === 1;
    if (!isOld) checkFormat(`The store in ${this.name}`, parsed?.format, STORE_FORMAT);
    const { data } = pointerShape.safeParse(parsed);
    if (!data) throw damagedStore(this.name, "it names no generation");
    return { pointer: data, text, isOld };
  }

  private async upgrade(stored: StoredPointer | undefined): Promise<void> {
    if (!stored?.isOld) return;
    await this.engine.upgrade(stored.text, pointerText(stored.pointer), namedBy(stored.pointer));
  }

  /** Where the store stays in format 1, and so can only be read: the reason. */
  private async upgradeOrRefuse(stored: StoredPointer, role: "reader" | "writer"): Promise<GraphkinError | undefined> {
    if (this.purpose === "source" || (role === "reader" && !(this.engine instanceof EmbeddedEngine)))
      return new GraphkinError("failed", `The store in ${this.name} was opened for reading.`, "");
    try {
      await this.upgrade(stored);
      return undefined;
    } catch (error) {
      if (hasCode(error, "unavailable") && role === "reader") return error;
      throw error;
    }
  }
}
