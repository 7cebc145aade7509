/** A ledger's folder in a store's directory. The first write makes it, so a server that keeps nothing writes nothing. */
import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { removeDrafts, writeAtomically } from "../../core/atomic-file.js";
import { writeFailure } from "../../core/disk-errors.js";
import { GraphkinError } from "../../core/errors.js";
import { withFileLock } from "../../core/file-lock.js";
import { buildLsm } from "../lsm/builder.js";
import { Lsm, type Tables } from "../lsm/lsm.js";
import type { LedgerName } from "./ledger.js";
import { LEDGER_OPTIONS } from "./tables.js";

const format1 = (): Promise<typeof import("./format-1.js")> => import("./format-1.js");

/** Where format 1 could not be converted, it is read as it is, and every write fails with the cause. */
type Opened = { tables: Lsm; refusal?: undefined } | { tables: Tables & Pick<Lsm, "close">; refusal: GraphkinError };

export class LedgerFolder {
  private opened?: Promise<Opened>;
  private readonly folder: string;
  private readonly oldFile: string;

  constructor(
    private readonly store: string,
    private readonly name: LedgerName,
  ) {
    this.folder = join(store, name);
    this.oldFile = `${this.folder}.mdb`;
  }

  async forReading(): Promise<Tables | undefined> {
    return this.opened || existsSync(this.oldFile) || existsSync(this.folder) ? (await this.open()).tables : undefined;
  }

  async forWriting(): Promise<Lsm> {
    const { tables, refusal } = await this.open();
    if (refusal) throw refusal;
    return tables;
  }

  async close(): Promise<void> {
    await (await this.opened?.catch(() => undefined))?.tables.close();
  }

  private open(): Promise<Opened> {
    this.opened ??= this.openAnew().catch((error: unknown) => {
      this.opened = undefined;
      throw error;
    });
    return this.opened;
  }

  private async openAnew(): Promise<Opened> {
    try {
      if (existsSync(this.oldFile) || !existsSync(this.folder)) await this.create();
    } catch (cause) {
      const refusal = writeFailure(cause, this.store);
      if (!(refusal instanceof GraphkinError && existsSync(this.oldFile))) throw refusal;
      if (!existsSync(this.folder)) return { tables: (await format1()).readInPlace(this.oldFile), refusal };
    }
    return { tables: new Lsm(this.folder, LEDGER_OPTIONS) };
  }

  /** The folder appears whole, and from then on it counts, so a conversion may be killed at any point. */
  private async create(): Promise<void> {
    const { store, folder, oldFile } = this;
    await withFileLock(`${folder}.lock`, async () => {
      if (!existsSync(folder))
        await writeAtomically(folder, async (draft) => {
          await mkdir(draft);
          if (existsSync(oldFile)) await (await format1()).convertLedger(oldFile, draft);
          else await buildLsm(draft, LEDGER_OPTIONS);
        });
      for (const path of [oldFile, `${oldFile}-lock`]) await rm(path, { force: true });
      await removeDrafts(store, this.name);
    });
  }
}
