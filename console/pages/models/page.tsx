import "./models.css";
import type { VNode } from "preact";
import { count, dateTime } from "../../format.js";
import { Empty, Page } from "../../parts/layout.js";
import { Called } from "../../parts/load.js";
import { Listing } from "../../parts/table.js";
import { href, type PageProps } from "../../route.js";
import { ServingState } from "./state.js";
import { VersionPage } from "./version.js";
import { VersionsPage } from "./versions.js";

function ModelList(): VNode {
  return (
    <Page title="Models" lead="Each model has one live version, which is the one that answers.">
      <Called name="models/list" request={{}} every={2000}>
        {({ models }) => (
          <Listing
            label="Models"
            stacks
            rows={models}
            columns={[
              { title: "Model", cell: ({ name }) => <a href={href("models", name)}>{name}</a> },
              { title: "State", cell: (model) => <ServingState {...model} /> },
              { title: "Task", cell: ({ task }) => task },
              {
                title: "Result",
                cell: ({ verdict, problem }) => <p class="models-result">{verdict ?? problem}</p>,
              },
              { title: "Versions", numeric: true, cell: ({ versions }) => count(versions) },
              { title: "Trained", numeric: true, cell: ({ created }) => dateTime(created) },
            ]}
          >
            <Empty title="There are no models yet" next={{ label: "Go to Jobs", href: href("jobs") }}>
              Each training job saves a version here, with its metrics and its report.
            </Empty>
          </Listing>
        )}
      </Called>
    </Page>
  );
}

export function ModelsPage({ path: [name, version] }: PageProps): VNode {
  if (version !== undefined) return <VersionPage key={`${name}@${version}`} name={name} version={version} />;
  return name === undefined ? <ModelList /> : <VersionsPage key={name} name={name} />;
}
