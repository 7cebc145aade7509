import type { VNode } from "preact";
import { call } from "../../api.js";
import { Empty, Notice, Page } from "../../parts/layout.js";
import { Called, Loaded, useLoad } from "../../parts/load.js";
import { Listing } from "../../parts/table.js";
import { href, type PageProps } from "../../route.js";
import { describeRecall } from "../experiments/describe.js";
import { describeRules } from "./describe.js";
import { Editor, type Summary } from "./editor.js";

const modelsOf = ({ feed, recall, ranker }: Summary): string =>
  feed ? `The feed ${feed}` : `Recall from ${describeRecall(recall)}${ranker ? `, ranked by ${ranker}` : ""}`;

function OneScene({ name }: { name: string }): VNode {
  const found = useLoad(async () => {
    const names = await call("scenes/names", { name });
    const [{ scenes }, { experiments }] = await Promise.all([call("scenes/list", {}), call("experiments/list", {})]);
    const running = experiments.find(({ scene, stopped }) => scene === name && !stopped);
    return { names, running, scene: scenes.find((each) => each.name === name) as Summary };
  }, [name]);
  return (
    <Page title={name} lead={found.data && `${modelsOf(found.data.scene)}.`} back="Scenes">
      <Loaded of={found}>
        {({ scene, names, running }) => (
          <>
            {running && (
              <Notice tone="warn">
                The experiment <a href={href("experiments", running.name)}>{running.name}</a> is running on this scene.
                A change reaches each variant that does not set that rule itself, and its results will mix both periods.
              </Notice>
            )}
            <Editor of={scene} names={names} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function AllScenes(): VNode {
  return (
    <Page title="Scenes" lead="Each is a list that your product asks for, with its own business rules.">
      <Called name="scenes/list" request={{}} every={3000}>
        {({ scenes }) => (
          <Listing
            label="Scenes"
            rows={scenes}
            stacks
            columns={[
              { title: "Scene", cell: ({ name }) => <a href={href("scenes", name)}>{name}</a> },
              { title: "Models", cell: modelsOf },
              {
                title: "Rules",
                cell: ({ rules }) => <p class="breakable">{describeRules(rules).join("; ") || "No rules"}</p>,
              },
            ]}
          >
            <Empty title="This server has no scenes" next={{ label: "Train a feed", href: href("jobs", "new") }}>
              Every feed is one, and the server's <code>serve.yaml</code> can define more.
            </Empty>
          </Listing>
        )}
      </Called>
    </Page>
  );
}

/** Its addresses are #/scenes and #/scenes/NAME. */
export const ScenesPage = ({ path: [name] }: PageProps): VNode =>
  name === undefined ? <AllScenes /> : <OneScene key={name} name={name} />;
