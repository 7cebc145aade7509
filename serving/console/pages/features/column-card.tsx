import type { VNode } from "preact";
import type { Drift } from "../../../../features/drift.js";
import type { Measure, Profile } from "../../../../features/profile.js";
import type { CatalogueColumn } from "../../../inspect/catalogue.js";
import { BarList } from "../../charts/bar-list.js";
import { decimal } from "../../format.js";
import { Badge, Card, type Tone } from "../../parts/layout.js";

const VERDICTS: Record<Drift["verdict"], [text: string, tone?: Tone]> = {
  steady: ["Steady", "good"],
  moderate: ["Some drift", "warn"],
  large: ["Large drift", "bad"],
  unsure: ["Too few rows to tell"],
};

const TITLES: Record<Measure, string> = {
  number: "Value",
  terms: "Value",
  length: "Vector's length",
  size: "Entries",
  presence: "Value",
};

const share = (value: number): string => `${(100 * value).toFixed(1)}%`;

function binNames({ measure, cuts, terms }: Profile): string[] {
  if (measure === "presence") return ["Present"];
  if (measure === "terms") return [...terms, terms.length > 0 ? "All others" : "Rare values"];
  if (cuts.length === 0) return ["Any"];
  const short = cuts.map(decimal);
  const ends = new Set(short).size === cuts.length ? short : cuts.map(String);
  return [...ends.map((end, at) => (at === 0 ? `Up to ${end}` : `${ends[at - 1]} to ${end}`)), `Over ${ends.at(-1)}`];
}

export function ColumnCard({ column }: { column: CatalogueColumn }): VNode {
  const { name, kind, features = [], trained, now, drift } = column;
  const shown = Object.entries({ Training: trained, Now: now }).filter(
    (entry): entry is [string, Profile] => entry[1] !== undefined && entry[1].rows > 0,
  );
  const profiles = shown.map(([, profile]) => profile);
  const names = profiles.length > 0 ? [...binNames(profiles[0]), "Missing"] : [];
  const rows = names.map((text, bin) => ({
    // A category may itself be called Missing.
    name: bin < profiles[0].terms.length ? text : <span class="muted">{text}</span>,
    values: profiles.map(({ counts, missing, rows }) => (counts[bin] ?? missing) / rows),
  }));
  const coverage = profiles.map(({ missing, rows }) => share(1 - missing / rows)).join(" → ");
  const uses = features.map((each) => (each.name === name ? each.type : `${each.name} (${each.type})`)).join(", ");
  const [verdict, tone] = drift ? VERDICTS[drift.verdict] : [];
  return (
    <Card
      title={name}
      lead={[kind, coverage && `coverage ${coverage}`, uses && `read as ${uses}`].filter(Boolean).join(" · ")}
      actions={
        verdict && (
          <Badge tone={tone}>
            {verdict}
            {drift?.psi !== undefined && ` · PSI ${drift.psi.toFixed(2)}`}
          </Badge>
        )
      }
    >
      {profiles.length > 0 && (
        <BarList
          label={`The spread of ${name}`}
          titles={[TITLES[profiles[0].measure], ...(trained ? shown.map(([title]) => title) : ["Share"])]}
          rows={rows.filter(({ values }) => values.some((value) => value > 0))}
          format={share}
        />
      )}
    </Card>
  );
}
