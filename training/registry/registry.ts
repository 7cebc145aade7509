/**
 * The one way in which a name's live version changes. Saving, promoting, rolling back and removing each hold the name's
 * lease, see that the live version is the one expected, and refuse what is damaged or would break a scene.
 */
import { closing } from "../../core/closing.js";
import { option, perSurface } from "../../core/controls.js";
import { badInput, GraphkinError, hasCode } from "../../core/errors.js";
import { poll } from "../../core/waiting.js";
import type { Storage } from "../../storage/contract.js";
import { withLease } from "../../storage/leases.js";
import { openStorage } from "../../storage/open.js";
import { Catalogue, type ModelSummary, UNLOADED, type Version } from "./catalogue.js";
import type { Comparison } from "./comparison.js";
import { type Breakage, breakageOf, type Change, lacking } from "./dependents.js";
import { checkModelName, parseReference } from "./names.js";
import { RefusedVersion, type Review, Reviews, reviewOf } from "./review.js";
import { Shadows } from "./shadows.js";
import { Uses } from "./uses.js";
import { type Manifest, type StoredModel, withVersion } from "./version-files.js";

export type { LoadedModel, ModelSummary, Revisable, Version } from "./catalogue.js";
export { checkModelName, parseReference } from "./names.js";
export type { Manifest, SavedModel } from "./version-files.js";

export const DEFAULT_MODELS = ".graphkin/models";

/** Compares a new version with the live one and with its baselines. It is asked again if the live one changes meanwhile. */
export interface Gate {
  compare?(live: number): Promise<Comparison[]>;
  /** The version that the new one continues. If that is no longer live, the new one is refused, so that a rollback holds. */
  continues?: number;
  /** Why its own task refuses it, in a sentence. It is then saved with that verdict, even as a first version. */
  refusal?: string;
}

export interface ChangeOptions {
  /** The version that the caller takes to be live, or 0 for none. If another is, nothing changes. */
  expect?: number;
  /** Passes over the scenes of servers that have stopped. */
  force?: boolean;
}

const promoting = (reference: string): string =>
  perSurface({
    cli: `\`graphkin models promote ${reference}\``,
    library: `\`registry.promote("${reference}")\``,
    api: "`models/promote`",
    other: "Promote, on the Models page",
  });

export class Registry extends Catalogue {
  readonly uses: Uses;
  readonly reviews: Reviews;
  readonly shadows: Shadows;
  /** A version's base never changes, so removing a chain reads each later manifest once. */
  private readonly bases = new Map<string, number | undefined>();

  private constructor(
    storage: Storage,
    private readonly address: string,
  ) {
    super(storage);
    this.uses = new Uses(storage.records);
    this.reviews = new Reviews(storage.records);
    this.shadows = new Shadows(storage.records);
  }

  static async open(address: string = DEFAULT_MODELS): Promise<Registry> {
    return new Registry(await openStorage(address, "models"), address);
  }

  /** A loaded model's directory is good until `work` ends. */
  static use<T>(address: string | undefined, work: (registry: Registry) => Promise<T>): Promise<T> {
    return closing(Registry.open(address), work);
  }

  /** Refuses a name that belongs to another task. A job asks before it trains. */
  async checkTask(name: string, task: string): Promise<void> {
    checkModelName(name);
    const { live, versions } = await this.summary(name);
    for (const version of [live, ...versions.toReversed()]) {
      const held = (await this.manifestIfWhole(name, version))?.task;
      if (held === task) return;
      if (held !== undefined)
        throw badInput(
          `${name} is a ${held} model, and a name keeps its task.`,
          `Give this ${task} model another name, or remove every version of ${name} first.`,
        );
    }
  }

  /**
   * Saves the next version of `name`, and makes it live unless `gate` is false. If the gate or a scene stands in the way,
   * it stays saved, and this throws a `RefusedVersion`. A version that replaces none is compared with nothing.
   */
  async save(name: string, model: StoredModel, report: string, gate: Gate | boolean = true): Promise<Version> {
    await this.checkTask(name, model.task);
    const version = await withVersion(this.shared, model, report, (write) =>
      this.blobs.add(name, (directory, number) =>
        write(directory, { name, version: number, created: new Date().toISOString() }),
      ),
    );
    const saved = { name, version, report: this.reportOf(name, version) };
    return gate === false ? saved : poll(() => this.admit(saved, model, gate === true ? {} : gate));
  }

  /** Makes a version live, whatever the gate made of it. Without a number, that is the latest. */
  async promote(reference: string, options: ChangeOptions = {}): Promise<ModelSummary> {
    const { name, version: pinned } = parseReference(reference);
    await this.changing(name, options, async ({ live, versions }) => {
      const version = pinned ?? versions[versions.length - 1];
      await this.checkSuccessor({ ...options, name }, live, version);
      await this.amend(name, "live", (history) => (history.at(-1) === version ? history : [...history, version]));
    });
    return this.summary(name);
  }

  /** Returns to the version that was live before this one. */
  async rollback(name: string, options: ChangeOptions = {}): Promise<ModelSummary> {
    await this.changing(name, options, async (summary) => {
      const previous = await this.previous(summary);
      if (previous === undefined)
        throw new GraphkinError(
          "not-found",
          `No earlier version of ${name} has been live.`,
          `Choose one with ${promoting(`${name}@N`)}.`,
        );
      await this.checkSuccessor({ ...options, name }, summary.live, previous);
      await this.amend(name, "live", (history) => history.slice(0, history.lastIndexOf(previous) + 1));
    });
    return this.summary(name);
  }

  /** The version that a rollback would return to. */
  async previous({ name, live, versions }: ModelSummary): Promise<number | undefined> {
    return (await this.numbers(name, "live")).findLast((each) => each !== live && versions.includes(each));
  }

  /** Has every server repeat a share of the live version's requests on another. A share of 0 ends that. */
  async shadow(reference: string, share: number): Promise<void> {
    const { name, version } = parseReference(reference);
    await this.changing(name, {}, async (summary) => {
      if (share === 0) return this.shadows.stop(name, version === undefined ? undefined : [version]);
      const manifest = await this.verified(`${name}@${version ?? summary.versions.at(-1)}`);
      await this.shadows.start({ ...summary, version: manifest.version }, share);
    });
  }

  /** Tells every server to leave a model out, or to serve it again. */
  async setUnloaded(name: string, isUnloaded: boolean): Promise<ModelSummary> {
    checkModelName(name);
    const mark = isUnloaded ? [UNLOADED] : [];
    await this.amend(name, "live", (history) => [...mark, ...history.filter((each) => each !== UNLOADED)]);
    return this.summary(name);
  }

  /** Removes a version that is not live. With `force`, it also removes the live one, or every version of a name. */
  async remove(reference: string, force = false, expect?: number): Promise<number[]> {
    const options = { force, expect };
    const { name, version } = parseReference(reference);
    return this.changing(name, options, async (summary) => {
      if (version !== undefined) await this.resolve(reference);
      const removed = version === undefined ? summary.versions : [version];
      await this.checkRemoval(summary, removed, options);
      let mayShare = false;
      for (const each of removed) {
        const manifest = await this.manifestIfWhole(name, each);
        mayShare ||= !manifest || manifest.shared !== undefined;
        await this.blobs.remove(name, each);
      }
      await this.reviews.remove(name, removed);
      if (mayShare) await this.shared.sweep();
      if (removed.length < summary.versions.length) return removed;
      await this.setUnloaded(name, false);
      await (await import("../../loaders/people/export-record.js")).removeExports(this.address, name);
      return removed;
    });
  }

  /** Runs `work` while nobody else changes the name. */
  private async changing<T>(
    name: string,
    { expect }: ChangeOptions,
    work: (summary: ModelSummary) => Promise<T>,
  ): Promise<T> {
    checkModelName(name);
    if ((await this.summary(name)).versions.length === 0) await this.resolve(name);
    return withLease(this.storage.leases, `_changes/${name}`, async () => {
      const summary = await this.summary(name);
      const { live = 0 } = summary;
      if (expect !== undefined && expect !== live)
        throw badInput(
          `${live > 0 ? `Version ${live}` : "No version"} of ${name} is live, and the change expected ${expect > 0 ? `version ${expect}` : "none"}.`,
          "Nothing was changed. Look at its versions again.",
        );
      const result = await work(summary);
      const now = await this.summary(name);
      // A version that has gone, or gone live, is no shadow any more.
      await this.shadows.stop(
        name,
        summary.versions.filter((version) => version === now.live || !now.versions.includes(version)),
      );
      return result;
    });
  }

  /** Nothing, if the live version changed during the comparison. That may be long, and so holds up no rollback. */
  private async admit(saved: Version, { offers }: StoredModel, gate: Gate): Promise<Version | undefined> {
    const { name, version } = saved;
    const { live } = await this.summary(name);
    const isOvertaken = gate.continues !== undefined && gate.continues !== live;
    let review: Review | undefined;
    if (gate.refusal !== undefined) review = { isRefused: true, text: gate.refusal };
    else if (isOvertaken)
      review = { isRefused: true, text: `It continues version ${gate.continues}, which is no longer live.` };
    else if (gate.compare && live !== undefined) review = reviewOf(await gate.compare(live), live);
    return this.changing(name, {}, async (summary) => {
      if (summary.live !== live) return undefined;
      let remedy = `To make it live all the same, use ${promoting(`${name}@${version}`)}.`;
      const breakage = await this.breakage({ name }, live, { offers });
      if (breakage) {
        review = { isRefused: true, text: `As it stands, ${lacking(breakage)}.` };
        remedy = `${breakage.remedy} Then use ${promoting(`${name}@${version}`)}.`;
      }
      if (review) await this.reviews.add(saved, review);
      if (review?.isRefused)
        throw new RefusedVersion(saved, review.text, live ? `Version ${live} stays live. ${remedy}` : remedy);
      await this.amend(name, "live", (history) => [...history, version]);
      return { ...saved, ...(review && { review: review.text }) };
    });
  }

  private async breakage(
    change: Omit<Change, "swap">,
    live: number | undefined,
    after: Pick<Manifest, "offers"> | undefined,
  ): Promise<Breakage | undefined> {
    const before = (await this.manifestIfWhole(change.name, live))?.offers;
    return breakageOf(this.uses, { ...change, swap: { before, after } });
  }

  private async checkSuccessor(change: Omit<Change, "swap">, live: number | undefined, version: number): Promise<void> {
    const breakage = await this.breakage(change, live, await this.verified(`${change.name}@${version}`));
    if (breakage)
      throw badInput(`Version ${version} of ${change.name} cannot go live: ${lacking(breakage)}.`, breakage.remedy);
  }

  private async checkRemoval(summary: ModelSummary, removed: number[], { force }: ChangeOptions): Promise<void> {
    const { name, live, versions } = summary;
    const isWhole = removed.length === versions.length;
    const removesLive = live !== undefined && removed.includes(live);
    const next = removesLive && !isWhole ? await this.previous(summary) : undefined;
    const swap = removesLive && next === undefined ? {} : undefined;
    const breakage = await breakageOf(this.uses, { name, removed, swap, force });
    if (breakage)
      throw badInput(
        `Removing ${isWhole ? name : `version ${removed[0]} of ${name}`} would break ${breakage.users}.`,
        breakage.remedy,
      );
    if (removesLive && !force)
      throw badInput(
        `Version ${live} of ${name} is live, and servers may be using it.`,
        `Promote another first, or use ${option("force")}.`,
      );
    if (next !== undefined) await this.checkSuccessor({ name, force }, live, next);
    for (const later of isWhole ? [] : versions.filter((each) => each > removed[0]))
      if ((await this.baseOf(name, later)) === removed[0])
        throw badInput(
          `Version ${later} of ${name} holds only the changes since version ${removed[0]}.`,
          "Remove that one first.",
        );
  }

  private async manifestIfWhole(name: string, version: number | undefined): Promise<Manifest | undefined> {
    if (version === undefined) return undefined;
    return this.manifest(`${name}@${version}`).catch((error: unknown) => {
      if (!hasCode(error, "incompatible", "not-found")) throw error;
      return undefined;
    });
  }

  private async baseOf(name: string, version: number): Promise<number | undefined> {
    const reference = `${name}@${version}`;
    if (!this.bases.has(reference)) {
      const manifest = await this.manifestIfWhole(name, version);
      if (manifest) this.bases.set(reference, manifest.base);
    }
    return this.bases.get(reference);
  }
}
