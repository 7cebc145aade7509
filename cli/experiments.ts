import { Option } from "commander";
import { badInput, type ErrorCode, GraphkinError, messageOf } from "../core/errors.js";
import type { ApiReply } from "../platform/api/areas.js";
import {
  formatEstimate,
  formatLift,
  formatShare,
  GROUPS,
  type Group,
  metricTitle,
  sceneGone,
  unlistedText,
  unmatchedName,
} from "../platform/experiments/wording.js";
import type { AddCommand } from "./context.js";
import { aligned } from "./terminal.js";

type Results = ApiReply<"experiments/show">;
type Verb = "list" | "show" | "start" | "stop" | "remove";

/** Only a server knows its scenes, and can try a variant, so these commands go through one. */
async function ask<V extends Verb>(server: string, verb: V, request: object): Promise<ApiReply<`experiments/${V}`>> {
  const address = `${server.replace(/\/$/, "")}/v1/experiments/${verb}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url?.protocol.startsWith("http") || url.username || url.password)
    throw badInput("The server's address cannot be read.", "Write it like --server http://127.0.0.1:8080.");
  const token = process.env.GRAPHKIN_ADMIN_TOKEN ?? process.env.GRAPHKIN_READ_TOKEN;
  const unreachable = (error: unknown): never => {
    throw new GraphkinError(
      "unavailable",
      `No Graphkin server answers at ${url.origin}: ${error instanceof Error && error.cause ? messageOf(error.cause) : "its reply is not JSON"}.`,
      "Start `graphkin serve`, or name it with --server.",
    );
  };
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
    body: JSON.stringify(request),
  }).catch(unreachable);
  const reply = (await response.json().catch(unreachable)) as { error?: { code: ErrorCode; message: string } };
  if (response.ok) return reply as ApiReply<`experiments/${V}`>;
  const { code = "failed", message = `The server answered with status ${response.status}.` } = reply.error ?? {};
  const isRefused = code === "unauthenticated" || (code === "forbidden" && message.includes("token"));
  throw new GraphkinError(code, message, isRefused ? "This command reads it from GRAPHKIN_ADMIN_TOKEN." : "");
}

function linesOf({ name, scene, started, stopped, scene_gone, verdict, split, unmatched, groups }: Results): string[] {
  const shares = split.variants.map(({ variant, expected, users, requests, failed, degraded, impressions }) => [
    variant,
    formatShare(expected),
    users,
    requests,
    failed,
    degraded,
    impressions,
  ]);
  const strays = unmatched.map(({ event, users }) => [JSON.stringify(unmatchedName(event)), users]);
  const unlisted = unlistedText(split.variants);
  const tableOf = (group: Group): string => {
    const rows = groups[group].flatMap(({ metric, variants }) =>
      variants.map(({ variant, users, estimate, lift }, at) => [
        at === 0 ? metricTitle(metric) : "",
        variant,
        users,
        estimate ? formatEstimate(metric, estimate) : "-",
        lift ? formatLift(lift) : "",
      ]),
    );
    return aligned([[GROUPS[group], "Variant", "Users", "Value (95% interval)", "Lift"], ...rows]);
  };
  return [
    `${name}, on the scene ${scene}: started ${started}, ${stopped ? `stopped ${stopped}` : scene_gone ? "scene gone" : "running"}`,
    ...(scene_gone ? [sceneGone(scene)] : []),
    verdict,
    `\n${aligned([["Variant", "Weight", "Users", "Requests", "Failed", "Degraded", "Impressions"], ...shares])}`,
    ...(unlisted ? [`\n${unlisted}`] : []),
    ...(strays.length > 0 ? [`\n${aligned([["Event that matches no metric", "Users"], ...strays])}`] : []),
    ...(Object.keys(GROUPS) as Group[]).map((group) => `\n${tableOf(group)}`),
  ];
}

export const addExperiments: AddCommand = (program, context) => {
  const experiments = program
    .command("experiments")
    .description("start, list, show, stop and remove A/B experiments on a running server")
    .addOption(
      new Option("--server <url>", "its HTTP address").default("http://127.0.0.1:8080").env("GRAPHKIN_SERVER"),
    );
  const call = <V extends Verb>(verb: V, request = {}): ReturnType<typeof ask<V>> =>
    ask(experiments.opts().server, verb, request);
  const print = (results: Results): void => context.print(results, linesOf(results));
  experiments
    .command("list", { isDefault: true })
    .description("every experiment, newest first")
    .action(async () => {
      const { experiments: all } = await call("list");
      const rows = all.map(({ name, scene, variants, started, stopped, scene_gone }) => [
        name,
        scene,
        variants.map((each) => each.name).join(", "),
        started,
        stopped ?? (scene_gone ? "scene gone" : "running"),
      ]);
      const header = ["Experiment", "Scene", "Variants", "Started", "Stopped"];
      context.print(all, [all.length > 0 ? aligned([header, ...rows]) : "There are no experiments."]);
    });
  experiments
    .command("start")
    .description("split a scene's users between variants")
    .argument("<file>", "the experiment, in YAML")
    .action(async (file: string) => {
      const { readConfig } = await import("../core/config-file.js");
      const { definitionShape } = await import("../platform/experiments/definition.js");
      const started = await call("start", await readConfig(file, definitionShape));
      context.print(started, [
        `${started.name} is running on the scene ${started.scene}. See: graphkin experiments show ${started.name}`,
      ]);
    });
  experiments
    .command("show")
    .description("the results so far, and the verdict")
    .argument("<name>", "the experiment")
    .action(async (name: string) => print(await call("show", { name })));
  experiments
    .command("stop")
    .description("give everyone the scene again, for good, and keep the results")
    .argument("<name>", "the experiment")
    .action(async (name: string) => print(await call("stop", { name })));
  experiments
    .command("rm")
    .description("remove a stopped experiment and its results")
    .argument("<name>", "the experiment")
    .action(async (name: string) => context.print(await call("remove", { name }), [`Removed ${name}.`]));
};
