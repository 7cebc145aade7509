import "./graph.css";
import type { VNode } from "preact";
import { Empty, LinkButton, Page } from "../../parts/layout.js";
import { Loaded, useCall } from "../../parts/load.js";
import { href, type PageProps } from "../../route.js";
import { Explorer } from "./explorer.js";
import { Overview } from "./overview.js";

export function GraphPage({ path: [type, id] }: PageProps): VNode {
  const overview = useCall("graph/overview", {}, 2000);
  if (id !== undefined) return <Explorer type={type} id={id} overview={overview} />;
  const hasGraph = Boolean(overview.data?.loaded);
  const load = { label: "Load tables", href: href("load") };
  return (
    <Page title="Graph" lead="What is stored, and how it is connected." actions={hasGraph && <LinkButton {...load} />}>
      <Loaded of={overview}>
        {(graph) =>
          hasGraph ? (
            <Overview key={graph.generation} graph={graph} />
          ) : (
            <Empty title="There is no graph yet" next={load}>
              Upload tables of users and of what links them, such as friendships or purchases. Graphkin guesses the
              schema, and you confirm it.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
