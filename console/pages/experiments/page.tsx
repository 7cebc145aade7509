import "./experiments.css";
import type { VNode } from "preact";
import { metricTitle } from "../../../platform/experiments/wording.js";
import type { ReplyOf } from "../../api.js";
import { dateTime } from "../../format.js";
import { Button } from "../../parts/action.js";
import { Badge, Empty, Page } from "../../parts/layout.js";
import { Called } from "../../parts/load.js";
import { Listing } from "../../parts/table.js";
import { href, type PageProps, useNavigate } from "../../route.js";
import { NewExperiment } from "./form.js";
import { ExperimentView } from "./results.js";

function stateOf({ stopped, scene_gone }: ReplyOf<"experiments/list">["experiments"][number]): VNode {
  if (stopped) return <Badge>Stopped</Badge>;
  return scene_gone ? <Badge tone="warn">Scene gone</Badge> : <Badge tone="good">Running</Badge>;
}

function ExperimentList(): VNode {
  const navigate = useNavigate();
  return (
    <Page
      title="Experiments"
      lead="Split a scene's users between variants, and see which does better."
      actions={
        <Button kind="primary" admin onClick={() => navigate("experiments", "+")}>
          New experiment
        </Button>
      }
    >
      <Called name="experiments/list" request={{}} every={5000}>
        {({ experiments }) => (
          <Listing
            label="Experiments"
            rows={experiments}
            columns={[
              { title: "Name", cell: ({ name }) => <a href={href("experiments", name)}>{name}</a> },
              { title: "State", cell: stateOf },
              { title: "Scene", cell: ({ scene }) => scene },
              { title: "Variants", cell: ({ variants }) => variants.map(({ name }) => name).join(", ") },
              { title: "Decided by", cell: ({ metrics }) => metricTitle(metrics[0]) },
              { title: "Started", cell: ({ started }) => <span class="unbroken">{dateTime(started)}</span> },
            ]}
          >
            <Empty title="No experiments yet">
              Try another ranker, or other channels, on some of a scene's users before you give it to all of them.
            </Empty>
          </Listing>
        )}
      </Called>
    </Page>
  );
}

/** No experiment can be named `+`. */
export function ExperimentsPage({ path: [name] }: PageProps): VNode {
  if (name === undefined) return <ExperimentList />;
  return name === "+" ? <NewExperiment /> : <ExperimentView key={name} name={name} />;
}
