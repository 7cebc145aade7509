import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { RuleChanges } from "../../../serving/rules/shapes.js";
import { call, type ReplyOf } from "../../api.js";
import { NumberField, TextField } from "../../parts/fields.js";
import { Badge, Card, Notice } from "../../parts/layout.js";
import { useLoad } from "../../parts/load.js";
import { useSettled } from "../../parts/settled.js";
import { Table } from "../../parts/table.js";
import { useAddress } from "../../route.js";
import { CONTEXT_ERROR, isRefusedContext, objectOf } from "../debug/context.js";
import { RuleMarks, RulesReport } from "../debug/rules.js";
import { NodeLink } from "../debug/values.js";
import type { Names } from "./rule-fields.js";

type Reply = ReplyOf<"debug/explain">;

/** So that half a condition is not sent while it is being typed. */
const PAUSE = 400;

function Move({ from, to }: { from: number; to: number }): VNode {
  if (from < 0) return <Badge tone="good">new</Badge>;
  return <span class="muted unbroken">{from === to ? "–" : `${from > to ? "up" : "down"} from ${from + 1}`}</span>;
}

function Comparison({ now, next, type }: { now?: Reply; next: Reply; type: string }): VNode {
  const before = now?.items.map(({ id }) => id) ?? [];
  const gone = before.filter((id) => !next.items.some((item) => item.id === id));
  return (
    <>
      <Table
        label="The list under these rules"
        rows={next.items.map(({ id }, at) => ({ id, at }))}
        pageSize={20}
        empty="No item passes the filters."
        columns={[
          { title: "#", cell: ({ at }) => at + 1 },
          { title: "Item", cell: ({ id }) => <NodeLink type={type} id={id} /> },
          { title: "Change", cell: ({ id, at }) => <Move from={now ? before.indexOf(id) : at} to={at} /> },
          { title: "Rules", cell: ({ at }) => <RuleMarks of={next.rules.items[at]} /> },
        ]}
      />
      {gone.length > 0 && <p class="muted">No longer in it: {gone.join(", ")}.</p>}
      <RulesReport of={next.rules} type={type} />
    </>
  );
}

interface PreviewProps {
  scene: string;
  names: Names;
  /** As changes to the config's rules: those that are in force, and those of the form. */
  saved: RuleChanges;
  drafted: RuleChanges;
}

export function Preview({ scene, names, saved, drafted }: PreviewProps): VNode {
  const [user, setUser] = useAddress("user");
  const [context, setContext] = useAddress("context");
  const [top, setTop] = useState<number | undefined>(10);
  const question = useSettled(
    JSON.stringify([{ scene, user: user || names.user.example, top, context: objectOf(context) }, saved, drafted]),
    PAUSE,
  );
  const answer = useLoad(async () => {
    const [asked, before, after] = JSON.parse(question);
    // The rules in force may be the very ones that are wrong.
    const now = await call("debug/explain", { ...asked, rules: before }).catch(() => undefined);
    return { now, next: await call("debug/explain", { ...asked, rules: after }) };
  }, [question]);
  // The last list stays while the next is made, so that the page does not jump with each key.
  const [shown, setShown] = useState(answer);
  useEffect(() => void ((answer.data || answer.error) && setShown(answer)), [answer.data, answer.error]);
  return (
    <Card
      title="Preview"
      lead="One user's list under these rules, beside the one that they get now. It counts for nothing."
    >
      <div class="scene-pair">
        <TextField label="User" placeholder={names.user.example} value={user} onChange={setUser} />
        <NumberField label="Items" min={1} max={100} step={1} value={top} onChange={setTop} />
      </div>
      <TextField
        label="Context"
        placeholder="Optional, in JSON"
        error={isRefusedContext(context) ? CONTEXT_ERROR : undefined}
        value={context}
        onChange={setContext}
      />
      {shown.error && <Notice tone="warn">{shown.error.message}</Notice>}
      {shown.data?.next.recalls[0].standing === "unknown" && (
        <Notice>The graph has no {names.user.type} with this id, so this is a newcomer's list.</Notice>
      )}
      {shown.data && <Comparison {...shown.data} type={names.item.type} />}
    </Card>
  );
}
