/** What the form for an audience holds. It lasts as long as the tab, and any earlier audience can fill it. */
import { useState } from "preact/hooks";
import type { AudienceSpec } from "../../../platform/queue/spec.js";
import type { Job } from "../jobs/job.js";
import { celOf, type Rule, rulesOf } from "./filter.js";

export interface Listed {
  id: string;
  name: string;
}

export interface Draft {
  title: string;
  name: string;
  node?: string;
  seeds?: Listed;
  exclude: Listed[];
  rules: Rule[];
  /** A filter that came by the API, and that `rules` cannot hold. */
  written: string;
  match: string;
  value: string;
  country: string;
  /** In percent. */
  holdout?: number;
  allowUnmatched: boolean;
  /** The settings of an earlier job that the form has no field for. */
  others: object;
}

const KEY = "graphkin-audience";

export const EMPTY_DRAFT: Draft = {
  title: "",
  name: "",
  exclude: [],
  rules: [],
  written: "",
  match: "",
  value: "",
  country: "",
  allowUnmatched: false,
  others: {},
};

export const keepDraft = (draft: Draft): void => sessionStorage.setItem(KEY, JSON.stringify(draft));

const keptDraft = (): Draft => ({ ...EMPTY_DRAFT, ...JSON.parse(sessionStorage.getItem(KEY) ?? "{}") });

/** A change may be a function of the draft, for an upload that ends after other changes. */
export type ChangeDraft = (change: Partial<Draft> | ((draft: Draft) => Partial<Draft>)) => void;

export function useDraft(): [Draft, ChangeDraft] {
  const [draft, setDraft] = useState(keptDraft);
  const change: ChangeDraft = (changed) =>
    setDraft((old) => {
      const next = { ...old, ...(typeof changed === "function" ? changed(old) : changed) };
      keepDraft(next);
      return next;
    });
  return [draft, change];
}

export const filterOf = ({ rules, written }: Draft): string | undefined => written.trim() || celOf(rules);

export function specOf(draft: Draft, node: string): AudienceSpec {
  const { title, name, seeds, exclude, match, value, country, holdout, allowUnmatched, others } = draft;
  return {
    kind: "audience",
    title: title.trim() || undefined,
    name: name.trim() || undefined,
    settings: {
      ...others,
      seeds: seeds?.id,
      node,
      where: filterOf(draft),
      exclude: exclude.length > 0 ? exclude.map(({ id }) => id) : undefined,
      holdout: holdout ? holdout / 100 : undefined,
      match: match || undefined,
      value: value.trim() || undefined,
      country: country.trim() || undefined,
      allow_unmatched: allowUnmatched || undefined,
    },
  };
}

interface FormSettings extends Partial<Pick<Draft, "node" | "holdout" | "match" | "value" | "country">> {
  seeds: string;
  exclude?: string | string[];
  where?: string;
  allow_unmatched?: boolean;
}

export function draftOf({ title = "", name = "", settings }: AudienceSpec, files: Job["files"]): Draft {
  const given = settings as unknown as FormSettings;
  const { seeds, exclude = [], node, where = "", holdout, match, value, country, allow_unmatched, ...others } = given;
  const listed = (id: string): Listed => ({ id, name: files[id] });
  const rules = rulesOf(where);
  return {
    title,
    name,
    node,
    seeds: listed(seeds),
    exclude: [exclude].flat().map(listed),
    rules: rules ?? [],
    written: rules ? "" : where,
    match: match ?? "",
    value: value ?? "",
    country: country ?? "",
    holdout: holdout && Number((100 * holdout).toPrecision(10)),
    allowUnmatched: allow_unmatched ?? false,
    others,
  };
}
