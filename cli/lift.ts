import { Option } from "commander";
import { quoted } from "../core/errors.js";
import { FORMATS, withBounds } from "../core/estimate.js";
import { TIME_FORMATS } from "../core/time.js";
import type { LiftJob, LiftMeasure, LiftResult } from "../tasks/lookalike/lift/lift.js";
import type { AddCommand } from "./context.js";
import { aligned } from "./terminal.js";

const whole = FORMATS.whole.format;

function linesOf(result: LiftResult): (string | false)[] {
  const { audience, control, conversion, revenue, rows, columns } = result;
  const row = (title: string, measure: LiftMeasure, format: Intl.NumberFormat): string[] => [
    title,
    withBounds(measure.audience, format),
    withBounds(measure.control, format),
    measure.lift ? withBounds(measure.lift, FORMATS.lift) : "",
    withBounds(measure.incremental, FORMATS.whole),
  ];
  const counts = (title: string, key: "users" | "converted" | "conversions" | "revenue"): string[] => [
    title,
    ...[audience, control].map((group) => whole(group[key] ?? 0)),
    "",
    "",
  ];
  const left = [
    [rows.earlier, "from before the export"],
    [rows.outside, "of users in neither group"],
    [rows.unknown, "of unknown people"],
    [rows.blank, "with no id or key"],
  ] as const;
  const leftOut = left.filter(([count]) => count > 0).map(([count, kind]) => `${whole(count)} ${kind}`);
  const source = (what: string, column?: string): string =>
    column === undefined ? `no ${what}` : `${what} from ${quoted(column)}`;
  return [
    `${result.name}, version ${result.version}, as exported at ${result.exported}. Intervals are 95%.`,
    aligned([
      ["", "Audience", "Control group", "Lift", "Incremental"],
      counts("Users", "users"),
      counts("Converted", "converted"),
      row("Conversion rate", conversion, FORMATS.share),
      ...(revenue ? [counts("Revenue", "revenue"), row("Revenue per user", revenue, FORMATS.amount)] : []),
    ]),
    result.verdict,
    `Rows counted: ${whole(rows.counted)}, with ${source("times", columns.time)} and ${source("revenue", columns.revenue)}.`,
    leftOut.length > 0 && `Rows left out: ${leftOut.join(", ")}.`,
  ];
}

export const addLift: AddCommand = (program, context) => {
  program
    .command("lift")
    .description("compare an exported audience with its control group, by conversions and revenue")
    .argument("<name>", "the lookalike model; NAME@3 is its third version")
    .requiredOption("--conversions <file>", "a row for each conversion: who, when and for how much")
    .option("--exported <time>", "which export (default: the last one before the conversions end)")
    .option("--time <column>", "the column of times, or none (default: found by its name)")
    .option("--revenue <column>", "the column of amounts, or none (default: found by its name)")
    .option("--match <key>", "find people by this alone: id, or a key such as email")
    .option("--country <code>", "the country of phone numbers that have no country code (default: the export's)")
    .addOption(new Option("--time-format <name>", "how to read times that are ambiguous").choices(TIME_FORMATS))
    .addOption(new Option("--decimal <mark>", "the decimal mark, where it is ambiguous").choices([".", ","]))
    .action(async (name: string, job: LiftJob) => {
      const { measureLift } = await import("../tasks/lookalike/lift/lift.js");
      const result = await context.withGraph((graph) => measureLift(graph, name, job, context.job));
      context.print(result, linesOf(result));
    });
};
