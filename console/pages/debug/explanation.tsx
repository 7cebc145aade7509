import type { VNode } from "preact";
import type { RecallTrace } from "../../../platform/inspect/trace.js";
import type { ReplyOf } from "../../api.js";
import { BarList } from "../../charts/bar-list.js";
import { count, decimal } from "../../format.js";
import { SelectField } from "../../parts/fields.js";
import { Card, Notice, Stats } from "../../parts/layout.js";
import { type Column, Table } from "../../parts/table.js";
import { href, useAddress } from "../../route.js";
import { Recall } from "./recall.js";
import { hasRules, RuleMarks, RulesReport } from "./rules.js";
import { NodeLink, Values } from "./values.js";

type Reply = ReplyOf<"debug/explain">;

const STANDINGS: Record<RecallTrace["standing"], string> = {
  warm: "Has items already",
  cold: "No items yet",
  blank: "No edges or attributes",
  unknown: "Not in the graph",
};

const milliseconds = (ms: number): string => `${ms.toFixed(1)} ms`;
const titleOf = ({ model, channel, round }: RecallTrace): string =>
  `${channel ? `${model} (${channel})` : model}${round ? `, among ${round} items` : ""}`;

/** Sources that differ only in their filters have one name. */
const titlesOf = (recalls: RecallTrace[]): string[] =>
  recalls
    .map(titleOf)
    .map((title, at, all) => (all.indexOf(title) === all.lastIndexOf(title) ? title : `${title}, source ${at + 1}`));

function List({ of: { items, recalls, ranker, rules } }: { of: Reply }): VNode {
  const rows = items.map((item, at) => {
    const places = recalls.map((recall) => recall.items.findIndex(({ id }) => id === item.id));
    const place = Math.min(...places.filter((each) => each >= 0));
    // A pinned or explored item may have come from no source.
    const source: RecallTrace | undefined = recalls[places.indexOf(place)];
    // Its place in a second round is not its rank in recall.
    const ranks = source && !source.round ? source.ranks[place] : undefined;
    return {
      ...item,
      at,
      place: ranks ? place : Number.NaN,
      ranks: ranks ?? {},
      ranked: ranker?.items[at],
      ruled: rules.items[at],
    };
  });
  const isCombined = rows.some(({ score, ranked }) => ranked?.score !== undefined && ranked.score !== score);
  const labels = ranker?.items.find((item) => item.labels)?.labels ?? (isCombined ? [{ name: "Ranker" }] : []);
  const isRuled = Object.keys(rules.rules).length > 0;
  type Row = (typeof rows)[number];
  const columns: Column<Row>[] = [
    { title: "#", cell: ({ at }) => at + 1 },
    { title: "Item", cell: ({ id }) => <NodeLink type={recalls[0].types.item} id={id} /> },
    { title: "Score", numeric: true, cell: ({ score }) => decimal(score) },
    ...labels.map(
      ({ name }, at): Column<Row> => ({
        title: name,
        numeric: true,
        cell: ({ ranked }) => decimal(ranked?.labels?.[at].score ?? ranked?.score),
      }),
    ),
    ...(ranker ? [{ title: "Recall rank", numeric: true, cell: ({ place }: Row) => count(place + 1) }] : []),
    ...(isRuled
      ? [
          { title: "Before the rules", numeric: true, cell: ({ ruled }: Row) => count(ruled.before) },
          { title: "Rules", cell: ({ ruled }: Row) => <RuleMarks of={ruled} /> },
        ]
      : []),
    { title: "Channel", cell: ({ channel }) => channel },
    {
      title: "Rank in each channel",
      cell: ({ ranks }) => (
        <span class="muted unbroken">
          {Object.entries(ranks)
            .map(([name, rank]) => `${name} ${rank}`)
            .join(", ") || "–"}
        </span>
      ),
    },
  ];
  return (
    <Card
      title="The list"
      lead={`${ranker ? `Ordered by ${ranker.model}, from ${count(ranker.candidates)} candidates` : "In the order of recall"}${isRuled ? ", and then by the rules" : ""}.`}
    >
      <Table label="Recommended items" pageSize={10} {...{ rows, columns }} empty="No item passes the filters." />
    </Card>
  );
}

function Features({ of: { model, items } }: { of: NonNullable<Reply["ranker"]> }): VNode {
  const [wanted, setWanted] = useAddress("item");
  const scored = items.filter(({ score }) => score !== undefined);
  const { id, features = [] } = scored.find((each) => each.id === wanted) ?? scored[0];
  return (
    <Card title={`Features in ${model}`} lead="What the ranker read for one item, and what it made of that.">
      <SelectField
        label="Item"
        value={id}
        onChange={setWanted}
        options={scored.map((each) => ({ value: each.id, label: `${items.indexOf(each) + 1}. ${each.id}` }))}
      />
      {features.length > 0 ? (
        <Values label="The ranker's features" rows={features} />
      ) : (
        <p class="muted">This ranker does not show its features.</p>
      )}
    </Card>
  );
}

export function Explanation({ of, user, scene }: { of: Reply; user: string; scene?: string }): VNode {
  const { items, recalls, ranker, experiment, degraded, rules } = of;
  const [{ standing, types }, titles] = [recalls[0], titlesOf(recalls)];
  const times = new Map<string, number>();
  for (const { stage, ms } of recalls.flatMap((recall) => recall.stages))
    times.set(stage, (times.get(stage) ?? 0) + ms);
  if (ranker) times.set("rank", ranker.ms);
  const stages = [...times].map(([name, ms]) => ({ name, values: [ms] }));
  const versions = [
    ...new Set([...recalls, ...(ranker ? [ranker] : [])].map(({ model, version }) => `${model}@${version}`)),
  ];
  const stats = [
    {
      label: "User",
      value: standing === "unknown" ? user : <NodeLink type={types.user} id={user} />,
      note: STANDINGS[standing],
    },
    experiment && {
      label: "Variant",
      value: experiment.shown,
      note: <a href={href("experiments", experiment.name)}>{experiment.name}</a>,
    },
    { label: "Items", value: count(items.length), note: versions.join(", ") },
    { label: "Time", value: milliseconds([...times.values()].reduce((a, b) => a + b, 0)), note: "In all stages" },
  ];
  return (
    <>
      <Stats items={stats} />
      {standing === "unknown" && (
        <Notice tone="warn">
          The graph has no {types.user} with this id, so recall gives popular items. Ids are exact text: check the
          letter case and any leading zeros.
        </Notice>
      )}
      {standing === "blank" && (
        <Notice>This {types.user} has no edge or attribute that the model reads, so recall gives popular items.</Notice>
      )}
      {degraded && <Notice tone="warn">The ranker did not answer, so the list is in the order of recall.</Notice>}
      <List of={of} />
      {hasRules(rules) && (
        <Card
          title="Rules"
          lead="What each did to this list."
          actions={scene !== undefined && <a href={href("scenes", scene, { user })}>Edit the scene's rules</a>}
        >
          <RulesReport of={rules} type={types.item} />
        </Card>
      )}
      <div class="columns">
        {ranker?.items.some(({ score }) => score !== undefined) && <Features of={ranker} />}
        <Card
          title="Time per stage"
          lead={`For this request alone, with no wait in a queue${recalls.length > 1 ? ", summed over its sources" : ""}.`}
        >
          <BarList label="Time per stage" titles={["Stage", "Time"]} rows={stages} format={milliseconds} />
        </Card>
      </div>
      {recalls.map((recall, at) => (
        <Recall
          key={titles[at]}
          of={recall}
          title={titles[at]}
          isFirst={recalls.findIndex(({ model }) => model === recall.model) === at}
          chosen={new Set(items.map(({ id }) => id))}
        />
      ))}
    </>
  );
}
