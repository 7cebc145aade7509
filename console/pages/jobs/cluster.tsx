import type { VNode } from "preact";
import { bytes, dateTime, decimal } from "../../format.js";
import { Card, Progress } from "../../parts/layout.js";
import { Loaded, useCall } from "../../parts/load.js";
import { Table } from "../../parts/table.js";
import { StateBadge } from "./status.js";

/** It shows nothing unless the server knows of a cluster. */
export function ClusterCard(): VNode | null {
  const found = useCall("jobs/cluster", {}, ({ cluster }) => (cluster ? 10_000 : undefined));
  if (!found.data?.cluster && !found.error) return null;
  return (
    <Card title="Kubernetes" lead={found.data?.cluster && `The namespace ${found.data.cluster.namespace}.`}>
      <Loaded of={found}>
        {({ cluster }) =>
          cluster && (
            <>
              {cluster.quota.length === 0 && <p class="muted">It has no quota.</p>}
              <div class="columns">
                {cluster.quota.map(({ quota, resource, used, hard }) => {
                  const amount = /memory|storage|hugepages/.test(resource) ? bytes : decimal;
                  const label = `${resource}: ${amount(used)} of ${amount(hard)}`;
                  return <Progress key={`${quota} ${resource}`} label={label} value={hard > 0 ? used / hard : 1} />;
                })}
              </div>
              <Table
                label="Jobs on Kubernetes"
                rows={cluster.jobs}
                empty="Nothing has been submitted to it."
                columns={[
                  { title: "Name", cell: ({ name }) => <span class="unbroken">{name}</span> },
                  { title: "Kind", cell: ({ kind }) => kind },
                  { title: "State", cell: (job) => <StateBadge job={job} /> },
                  { title: "Workers", numeric: true, cell: ({ running, workers }) => `${running} of ${workers}` },
                  { title: "Created", cell: ({ created }) => <span class="unbroken">{dateTime(created)}</span> },
                  { title: "Note", cell: ({ reason, schedule }) => reason ?? schedule },
                ]}
              />
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
