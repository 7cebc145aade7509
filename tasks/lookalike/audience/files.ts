/** The files of one audience: its table, its control group, its report and its changes. All appear, whole, or none does. */

import { writeFile } from "node:fs/promises";
import { z } from "zod";
import { Drafts } from "../../../core/atomic-file.js";
import { badInput } from "../../../core/errors.js";
import type { People } from "../../../loaders/people/people.js";
import { type Removal, type Screening, Shortlist, type Size } from "../../../loaders/people/shortlist.js";
import { formatOf } from "../../../loaders/tables/files.js";
import { writeTable } from "../../../loaders/tables/table-writer.js";
import { SOLO } from "../../../training/distributed/team.js";
import type { Version } from "../../../training/registry/registry.js";
import { checkOutput, sibling } from "../../output.js";
import { verdictOf } from "../evaluation.js";
import { explainerOf } from "../explain.js";
import type { Evaluation } from "../format.js";
import { type LookalikeModel, type Ranking, scoreOf } from "../model.js";
import { lookalikeReport } from "../report/page.js";
import { notesOn } from "../report/removals.js";
import { type ChangeWriter, changesSince } from "./changes.js";
import { cutAudience, noteExport } from "./export.js";
import { formatSettings } from "./format-settings.js";
import { AudienceTable, type Scores } from "./table.js";

export const AUDIENCE = "audience.csv";
export const USUAL_SIZE = 1000;

export const fileSettings = {
  ...formatSettings,
  explain: z.boolean().optional(),
  out: z.string().min(1).default(AUDIENCE),
};

type FileSettings = z.output<z.ZodObject<typeof fileSettings>> & { since?: string; holdout?: number };

interface WrittenFile {
  file: string;
  rows: number;
}

export interface LookalikeResult {
  audience: string;
  report: string;
  rows: number;
  control?: WrittenFile;
  /** Against the file `since`. */
  changes?: { add: WrittenFile; remove: WrittenFile };
  /** Each rule that applied, and how many users it removed. */
  removed: Removal[];
  saved?: Version;
  verdict: string;
  signal: Evaluation["signal"];
  auc?: number;
  seeds: Evaluation["seeds"];
}

export interface Publication {
  model: LookalikeModel;
  ranking: Ranking;
  screening: Screening;
  top: Size;
  title?: string;
  models?: string;
  /** Gives the version that the audience is of, once its report is made. */
  version?(report: string): Promise<Version>;
}

export class AudienceFiles {
  private readonly table: AudienceTable;
  private writeChanges?: ChangeWriter;

  constructor(
    private readonly people: People,
    private readonly settings: FileSettings,
  ) {
    this.table = new AudienceTable(people, settings, settings.explain);
    if (settings.for && !(formatOf(settings.out) === "csv" && /\.(csv|txt)$/i.test(settings.out)))
      throw badInput(`Ad platforms take CSV files, and ${settings.out} is not one.`, "End its name in .csv.");
  }

  /** Refuses, before the long work, what could not be written or compared. `inputs` are files that must not be lost. */
  async prepare(inputs: readonly string[]): Promise<void> {
    const { out, since, holdout } = this.settings;
    const parts = [...(holdout ? ["control"] : []), ...(since === undefined ? [] : ["add", "remove"])];
    for (const path of [out, ...parts.map((part) => this.pathOf(part))]) await checkOutput(path, [...inputs, since]);
    if (since !== undefined) this.writeChanges = await changesSince(since, this.people, this.table);
  }

  /** Every worker calls it: each screens some of the users, and the leader writes. It also returns the chosen nodes. */
  async publish(publication: Publication, team = SOLO): Promise<[LookalikeResult, Int32Array]> {
    const screening = { ...publication.screening, written: this.table.written };
    const shortlist = await Shortlist.of(publication.ranking.nodes, screening, (values, rows, write) =>
      team.fill("the rules", { values, rows }, write),
    );
    return team.fromLeader("the audience", () => this.write(publication, shortlist));
  }

  private async write(publication: Publication, shortlist: Shortlist): Promise<[LookalikeResult, Int32Array]> {
    const { model, ranking, screening, top, title, models, version } = publication;
    const { table, writeChanges } = this;
    const { evaluation } = model;
    const { out, explain } = this.settings;
    const cut = cutAudience(shortlist, top);
    const { chosen, control } = cut;
    for (const note of notesOn(shortlist, top, model.progress.surface)) model.progress.notice(note);
    const page = await lookalikeReport(model, shortlist, top, title);
    const scores: Scores = {
      scoreOf: (node) => scoreOf(ranking.logits[node]),
      explain: explain ? await explainerOf(model) : undefined,
    };
    const result: LookalikeResult = {
      audience: out,
      report: sibling(out, () => ".html"),
      rows: chosen.length,
      removed: shortlist.removals,
      verdict: verdictOf(evaluation),
      signal: evaluation.signal,
      auc: evaluation.heldBack?.auc,
      seeds: evaluation.seeds,
    };
    await Drafts.publish(async (drafts) => {
      await writeTable(await drafts.add(out), table.columns, table.rows(chosen, scores));
      if (screening.rules.holdout) {
        result.control = { file: this.pathOf("control"), rows: control.length };
        await writeTable(await drafts.add(result.control.file), table.columns, table.rows(control, scores));
      }
      if (writeChanges) {
        const add = this.pathOf("add");
        const remove = this.pathOf("remove");
        const paths = { add: await drafts.add(add), remove: await drafts.add(remove) };
        const rows = await writeChanges(() => table.rows(chosen, scores), paths);
        result.changes = { add: { file: add, rows: rows.add }, remove: { file: remove, rows: rows.remove } };
      }
      await writeFile(await drafts.add(result.report), page);
      result.saved = await version?.(page);
      if (result.saved) await noteExport({ models, progress: model.progress }, result.saved, screening, cut);
    });
    return [result, chosen];
  }

  private pathOf(part: string): string {
    return sibling(this.settings.out, (extension) => `.${part}${extension}`);
  }
}
