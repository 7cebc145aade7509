import type { VNode } from "preact";
import { call, type ReplyOf } from "../../api.js";
import { count, dateTime } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { confirmFirst } from "../../parts/confirm.js";
import { Card, Notice, Page } from "../../parts/layout.js";
import { Loaded, useLoad } from "../../parts/load.js";
import { Table } from "../../parts/table.js";
import { href, useAddressNumber, useNavigate } from "../../route.js";
import { ServingState, VersionState } from "./state.js";

type VersionLine = ReplyOf<"models/versions">["versions"][number];

const PAGE_SIZE = 20;

export function VersionsPage({ name }: { name: string }): VNode {
  const navigate = useNavigate();
  const [[offset, setOffset], action] = [useAddressNumber("from"), useAction()];
  // The old page stays until the new one is here, and so the pager keeps the focus.
  const page = useLoad(() => call("models/versions", { name, offset, limit: PAGE_SIZE }), [], 2000);
  const turnTo = (to: number): void => {
    setOffset(to);
    page.reload();
  };
  const { data } = page;
  const expect = data?.live ?? 0;
  const usedBy = data?.used_by.join(", ");
  /** `work` gives false if the user has thought better of it. The buttons then answer again at once. */
  const change = (work: () => Promise<unknown>) => (): Promise<void> =>
    action.run(async () => (await work()) !== false && page.reload());
  const unload = async (): Promise<unknown> => {
    const text = `Every server will refuse its calls until you load it again.${usedBy ? ` That stops ${usedBy}.` : ""}`;
    return (
      (await confirmFirst({ title: `Unload ${name}?`, text, action: "Unload" })) && call("models/unload", { name })
    );
  };
  const remove = async (version?: number): Promise<boolean> => {
    const [total, isWhole] = [data?.total ?? 0, version === undefined];
    const force = isWhole || version === data?.live;
    const text = isWhole
      ? `This deletes ${total === 1 ? "its one version" : `all ${count(total)} of its versions`}, and its calls will fail. It cannot be undone.`
      : `${force ? "It is live: the version that was live before it, if any, will take over. " : ""}It cannot be undone.`;
    const title = isWhole ? `Delete ${name}?` : `Delete version ${version} of ${name}?`;
    if (!(await confirmFirst({ title, text, action: "Delete" }))) return false;
    const { removed } = await call("models/delete", { model: isWhole ? name : `${name}@${version}`, force, expect });
    if (removed.length >= total) navigate("models");
    else if (offset >= total - 1) setOffset(offset - PAGE_SIZE);
    return true;
  };
  const button = { admin: true, busy: action.isBusy };
  const actions = data && (
    <>
      <Button
        {...button}
        disabled={data.previous === undefined}
        onClick={change(() => call("models/rollback", { name, expect }))}
      >
        Roll back
      </Button>
      <Button {...button} onClick={change(data.unloaded ? () => call("models/load", { name }) : unload)}>
        {data.unloaded ? "Load" : "Unload"}
      </Button>
      <Button {...button} kind="danger" onClick={change(() => remove())}>
        Delete model
      </Button>
    </>
  );
  const rowActions = ({ version }: VersionLine): VNode => (
    <div class="row end">
      <Button
        {...button}
        small
        busy={action.isBusy || version === data?.live}
        label={`Promote version ${version}`}
        onClick={change(() => call("models/promote", { model: `${name}@${version}`, expect }))}
      >
        Promote
      </Button>
      <Button
        {...button}
        small
        kind="danger"
        label={`Delete version ${version}`}
        onClick={change(() => remove(version))}
      >
        Delete
      </Button>
    </div>
  );
  const versionLink = ({ version, gate }: VersionLine): VNode => (
    <div class="row unbroken">
      <a href={href("models", name, version)}>Version {version}</a>
      {data && (
        <VersionState state={data} version={version} isRefused={gate?.refused} isShadow={version === data.shadow} />
      )}
    </div>
  );
  const state = data && (
    <span role="status">
      <ServingState {...data} />
    </span>
  );
  return (
    <Page title={name} back="Models" lead={state} actions={actions}>
      <Failure of={action} />
      {data?.refusal && !data.unloaded && <Notice tone="warn">{data.refusal}</Notice>}
      <Loaded of={page}>
        {({ versions, total }) => (
          <Card title="Versions" lead={usedBy && `Used by ${usedBy}.`}>
            <Table
              label="Versions"
              stacks
              rows={versions}
              rowKey={({ version }) => version}
              pageSize={PAGE_SIZE}
              paging={{ offset, total, onOffset: turnTo }}
              columns={[
                { title: "Version", cell: versionLink },
                {
                  title: "Result",
                  cell: ({ verdict, problem, gate }) => (
                    <p class={`models-result ${problem ? "wrong" : ""}`}>
                      {verdict ?? problem} {gate?.refused && gate.text}
                    </p>
                  ),
                },
                { title: "Trained", numeric: true, cell: ({ created }) => dateTime(created) },
                { title: "Actions", hideTitle: true, cell: rowActions },
              ]}
            />
          </Card>
        )}
      </Loaded>
    </Page>
  );
}
