import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Schema } from "../../../core/schema.js";
import type { ReplyOf } from "../../api.js";
import { count, shortened } from "../../format.js";
import { Button } from "../../parts/action.js";
import { Card, Notice, Page } from "../../parts/layout.js";
import { type Load, Loaded, useCall } from "../../parts/load.js";
import { useNavigate } from "../../route.js";
import type { Drawing } from "./drawing.js";
import { NodeDetails, PAGE_SIZE } from "./node-details.js";
import type { GraphOverview } from "./overview.js";
import { colorOfType, TypeName } from "./schema-diagram.js";
import { NodeSearch } from "./search.js";

type Node = ReplyOf<"graph/node">;

/** Each node that is opened joins the drawing, with the first of its neighbours. */
function Neighborhood({ schema, node }: { schema: Schema; node?: Node }): VNode {
  const navigate = useNavigate();
  const box = useRef<HTMLDivElement>(null);
  const [[drawing, setDrawing], [hasFailed, setFailed]] = [useState<Drawing>(), useState(false)];
  const [types, setTypes] = useState<string[]>([]);
  useEffect(() => {
    const made = import("./drawing.js").then(
      ({ Drawing }) =>
        new Drawing(
          box.current as HTMLElement,
          (type) => colorOfType(schema, type),
          (type, id) => navigate("graph", type, id),
        ),
    );
    made.then(setDrawing, () => setFailed(true));
    return () =>
      void made.then(
        (each) => each.close(),
        () => {},
      );
  }, []);
  const draw = (afresh: boolean): void => {
    if (drawing && node) setTypes(drawing.open(node, afresh));
  };
  useEffect(() => draw(false), [drawing, node]);
  const counts = useMemo(() => schema.nodes.map(({ name }) => types.filter((type) => type === name).length), [types]);
  return (
    <Card
      title="Neighbourhood"
      lead={`Click a node to add up to ${PAGE_SIZE} of its neighbours of each kind.`}
      actions={
        <Button small disabled={!drawing} onClick={() => draw(true)}>
          Only this node
        </Button>
      }
    >
      {hasFailed && (
        <Notice tone="warn">
          The drawing needs WebGL 2, which this browser has not given. The lists have the same neighbours.
        </Notice>
      )}
      <div
        ref={box}
        class="graph-canvas"
        hidden={hasFailed}
        role="img"
        aria-label={`A drawing of ${types.length} nodes`}
      />
      <div class="row graph-key">
        {schema.nodes.map(
          ({ name }, at) =>
            counts[at] > 0 && (
              <span key={name}>
                <TypeName schema={schema} type={name} /> <span class="muted">{count(counts[at])}</span>
              </span>
            ),
        )}
      </div>
    </Card>
  );
}

export function Explorer({ type, id, overview }: { type: string; id: string; overview: Load<GraphOverview> }): VNode {
  const node = useCall("graph/node", { node: `${type}:${id}`, limit: PAGE_SIZE });
  const details = useRef<HTMLDivElement>(null);
  // The link that was followed is gone, and the keyboard would start again from the top of the page.
  useEffect(() => {
    if (document.activeElement === document.body) details.current?.focus({ preventScroll: true });
  }, [node.data]);
  return (
    <Page title={`${type} ${shortened(id, 80)}`} back="Graph" actions={<NodeSearch />}>
      <Loaded of={overview}>
        {({ schema, generation }) => (
          <div class={node.last ? "columns graph-explorer" : undefined}>
            {node.last && <Neighborhood key={generation} schema={schema} node={node.data} />}
            <div ref={details} class="stack" tabIndex={-1}>
              <Loaded of={node}>{(data) => <NodeDetails key={`${type}:${id}`} schema={schema} node={data} />}</Loaded>
            </div>
          </div>
        )}
      </Loaded>
    </Page>
  );
}
