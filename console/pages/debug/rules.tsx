import "./debug.css";
import type { ComponentChildren, VNode } from "preact";
import type { ItemTrace, RulesTrace, Some } from "../../../platform/inspect/rules.js";
import { count, dateTime, decimal, percent } from "../../format.js";
import { Badge } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { NodeLink } from "./values.js";

const PLACED = { pin: "pinned", explore: "explored", diversity: "diversity gave way", seen: "resting, but needed" };
const PINS: Record<RulesTrace["pins"][number], string> = {
  placed: "Placed.",
  refused: "Not placed: it is excluded or ineligible for this user, or not in the graph.",
  elsewhere: "Its position is not on this page.",
};

export const hasRules = ({ rules, given }: RulesTrace): boolean => Object.keys({ ...rules, ...given }).length > 0;

/** What the rules did for one item. */
export function RuleMarks({ of: { by, boost, groups } }: { of: ItemTrace }): VNode {
  return (
    <span class="debug-marks">
      {by && <Badge tone={by === "pin" || by === "explore" ? "info" : "warn"}>{PLACED[by]}</Badge>}
      {boost !== 1 && <Badge tone="info">× {decimal(boost)}</Badge>}
      {groups && groups.length > 0 && <span class="muted">{groups.join(", ")}</span>}
    </span>
  );
}

const items = (total: number): string => `${count(total)} item${total === 1 ? "" : "s"}`;

function listed<T>({ count: total, first }: Some<T>, show: (each: T) => ComponentChildren): ComponentChildren {
  const more = total > first.length ? `, and ${count(total - first.length)} more` : "";
  return [first.map((each, at) => [at === 0 ? ": " : ", ", show(each)]), `${more}.`];
}

/** A row for each rule, with what it did to this list. `type` is the items'. */
export function RulesReport({ of, type }: { of: RulesTrace; type: string }): VNode | null {
  const { where, boost = [], pin = [], diversity, explore, seen } = of.rules;
  const link = (id: string): VNode => <NodeLink type={type} id={id} />;
  const gaveWay = (rule: ItemTrace["by"]): string => {
    const total = of.items.filter(({ by }) => by === rule).length;
    return total > 0 ? ` It gave way for ${items(total)}, to fill the list.` : "";
  };
  const rows: [rule: string, setting: string, effect: ComponentChildren][] = [];
  if (where) rows.push(["where", where, `Recall gave ${items(of.candidates)} that meet it.`]);
  for (const { edge, items: linked } of of.excluded)
    rows.push(["exclude_edges", edge, [`Left out ${items(linked.count)}`, listed(linked, link)]]);
  for (const [at, { item, position }] of pin.entries()) rows.push(["pin", `${item} at ${position}`, PINS[of.pins[at]]]);
  for (const [at, { where, by }] of boost.entries()) {
    const { candidates, listed } = of.boosts[at];
    rows.push([
      "boost",
      `× ${by} where ${where}`,
      `For ${count(candidates)} of ${count(of.candidates)} candidates, and ${count(listed)} in the list.`,
    ]);
  }
  if (diversity)
    rows.push([
      "diversity",
      `at most ${diversity.most}, by ${diversity.by ?? "embedding"}`,
      [`Passed over ${items(of.passedOver.count)}`, listed(of.passedOver, link), gaveWay("diversity")],
    ]);
  if (explore) {
    const tried = of.explore?.items ?? [];
    const effect = of.explore && [
      `Placed ${count(tried.length)} of ${count(of.explore.pool)} new items`,
      listed({ count: tried.length, first: tried }, ({ id, shows, clicks }) => [
        link(id),
        ` (${count(clicks)} clicks in ${count(shows)} showings)`,
      ]),
    ];
    rows.push(["explore", percent(explore.share), effect ?? "This user's places for it are further down."]);
  }
  if (seen)
    rows.push([
      "seen",
      `after ${seen.after}, for ${seen.for}`,
      [
        `Resting ${items(of.resting.count)}`,
        listed(of.resting, ({ id, until }) => [link(id), ` (until ${dateTime(until)})`]),
        gaveWay("seen"),
      ],
    ]);
  const values = Object.entries(of.given).map(
    ([name, value]) => `${name} is ${value === null ? "missing" : JSON.stringify(value)}`,
  );
  if (!hasRules(of)) return null;
  return (
    <>
      {rows.length > 0 && (
        <Table
          label="What each rule did"
          rows={rows}
          stacks
          columns={[
            {
              title: "Rule",
              cell: ([rule, setting]) => (
                <p class="breakable">
                  <strong>{rule}</strong> <code>{setting}</code>
                </p>
              ),
            },
            { title: "Effect", cell: ([, , effect]) => <p class="breakable">{effect}</p> },
          ]}
        />
      )}
      {values.length > 0 && <p class="muted breakable">For this request, {values.join("; ")}.</p>}
    </>
  );
}
