import type { VNode } from "preact";
import { Button } from "../../parts/action.js";
import { Card, Page } from "../../parts/layout.js";
import { Loaded } from "../../parts/load.js";
import { href, useNavigate } from "../../route.js";
import { isActive, type Job, titleOf, useJob } from "../jobs/job.js";
import { useRerun } from "../jobs/rerun.js";
import { JobStatus } from "../jobs/status.js";
import { draftOf, filterOf, keepDraft } from "./draft.js";
import { Sizing } from "./sizing.js";

/** What sets an audience apart from others of the same seeds. */
export function settingsText({ spec, files }: Job): string {
  if (spec.kind !== "audience") return "";
  const draft = draftOf(spec, files);
  const { seeds, value, exclude, holdout, name } = draft;
  const parts = [
    `Like ${seeds?.name}${value && `, by ${value}`}`,
    filterOf(draft),
    exclude.length > 0 && `without ${exclude.map((list) => list.name).join(", ")}`,
    holdout && `${holdout}% control group`,
    name && `saved as ${name}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

export function AudiencePage({ id }: { id: number }): VNode {
  const navigate = useNavigate();
  const found = useJob(id);
  const rerun = useRerun(found.data, (next) => navigate("audiences", next));
  const { data } = found;
  const spec = data?.spec.kind === "audience" ? data.spec : undefined;
  const again = (label: string, kind?: "primary"): VNode => (
    <Button admin kind={kind} busy={rerun.isBusy} onClick={rerun.start}>
      {label}
    </Button>
  );
  const edit = (): void => {
    if (data && spec) keepDraft(draftOf(spec, data.files));
    navigate("audiences");
  };
  return (
    <Page
      title={data ? titleOf(data) : "Audience"}
      lead={data && <span class="breakable">{settingsText(data)}</span>}
      back="Audiences"
      actions={
        spec && (
          <>
            <a href={href("jobs", id)}>Log and learning curves</a>
            <Button onClick={edit}>Change the settings</Button>
          </>
        )
      }
    >
      {rerun.notes}
      <Loaded of={found}>
        {(job) =>
          job.result?.kind === "audience" ? (
            <Sizing job={id} audience={job.result} rebuild={again("Rebuild")} />
          ) : (
            <Card>
              {spec ? <JobStatus job={job} /> : <p>This job makes no audience.</p>}
              {spec && !isActive(job) && <div class="row">{again("Run it again", "primary")}</div>}
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
