import { strictKeys } from "../../core/config-file.js";
import { jsonCall } from "../../serving/http/api-calls.js";
import { Cluster, hasCluster } from "../kubernetes/cluster.js";
import { readQuota } from "../kubernetes/quota.js";
import { listJobs } from "../kubernetes/status.js";
import { QUEUE_LIMITS } from "../queue/queue.js";
import { jobId } from "../queue/records.js";
import { specShape } from "../queue/spec.js";
import { TASK_FORMS } from "../queue/task-fields.js";
import type { Site } from "./site.js";

const nothing = strictKeys({});
const oneJob = strictKeys({ job: jobId });

export function jobsArea({ queue, store }: Site) {
  return {
    start: jsonCall({
      summary: "Queues a job: a load, the training of a model, or an audience.",
      needs: "admin",
      request: specShape,
      handle: (spec) => queue.submit(spec),
    }),
    list: jsonCall({
      summary: "The jobs, newest first.",
      needs: "read",
      request: nothing,
      handle: async () => ({ jobs: await store.unlessDown(() => queue.list()), max_waiting: QUEUE_LIMITS.waiting }),
    }),
    get: jsonCall({
      summary: "A job, with its log, its learning curves, and its use of CPU and memory.",
      needs: "read",
      request: oneJob,
      handle: async ({ job }) => ({
        ...(await store.unlessDown(() => queue.get(job))),
        ...(await queue.records.trace(job)),
      }),
    }),
    cancel: jsonCall({
      summary: "Stops a job, or takes it out of the queue.",
      needs: "admin",
      request: oneJob,
      handle: ({ job }) => queue.cancel(job),
    }),
    delete: jsonCall({
      summary: "Deletes the record of a job that has ended, and its audience. Its model stays.",
      needs: "admin",
      request: oneJob,
      handle: ({ job }) => queue.remove(job).then(() => ({ deleted: job })),
    }),
    tasks: jsonCall({
      summary: "The settings that a request may give each task, and the graph's types.",
      needs: "read",
      request: nothing,
      async handle() {
        const { nodes, edges } = store.graph.value.schema;
        return { tasks: TASK_FORMS, nodes: nodes.map(({ name }) => name), edges: edges.map(({ name }) => name) };
      },
    }),
    cluster: jsonCall({
      summary: "The Kubernetes namespace's quota and jobs, where the server is in a cluster or KUBECONFIG is set.",
      needs: "read",
      limit: 4,
      request: nothing,
      async handle() {
        if (!hasCluster()) return { cluster: null };
        const cluster = await Cluster.open({});
        const [quota, jobs] = await Promise.all([readQuota(cluster), listJobs(cluster)]);
        return { cluster: { namespace: cluster.namespace, quota, jobs } };
      },
    }),
  };
}
