/** Turns labels as they are written into what a network learns. */

import { deviation, mean, range } from "../../core/arrays.js";
import { fileKey } from "../../core/controls.js";
import { badInput, quoted } from "../../core/errors.js";
import type { Random } from "../../core/random.js";
import type { CellFormats } from "../../loaders/cell-values.js";
import { badRow } from "../../loaders/tables/files.js";
import type { Output } from "./format.js";
import { type LabelFile, type LabelRow, numbersOf } from "./label-file.js";
import { separatorOf, splitLabel } from "./label-kind.js";
import type { Label, ObjectiveName } from "./objectives.js";

const MAX_CLASSES = 1000;

/** Nodes, and each one's label. A number is in standard units, and a class that training has not seen is negative. */
export interface Labelled {
  nodes: Int32Array;
  labels: Label[];
}

export const subset = ({ nodes, labels }: Labelled, rows: Int32Array): Labelled => ({
  nodes: rows.map((row) => nodes[row]),
  labels: Array.from(rows, (row) => labels[row]),
});

/** Each node's items, in the order of the nodes. Only where a node may have several do its rows add up. */
function byNode<Item>(
  rows: readonly LabelRow[],
  itemsOf: (text: string) => Item[],
  addsUp = false,
): Map<number, Item[]> {
  const found = new Map<number, Item[]>();
  for (const { node, id, text, path, row } of rows) {
    const earlier = found.get(node) ?? [];
    const items = [...new Set([...earlier, ...itemsOf(text)])];
    if (items.length > 1 && !addsUp)
      throw badRow(
        path,
        row,
        `${quoted(id)} is labelled ${quoted(text)} here and ${quoted(String(earlier[0]))} above`,
        `Keep one label for each node, or set ${fileKey("objective", "Objective")} to multilabel.`,
      );
    if (items.length > 0) found.set(node, items);
  }
  return new Map([...found].sort(([a], [b]) => a - b));
}

function encoded<Item>(found: Map<number, Item[]>, encode: (item: Item) => number): Labelled {
  const labels = Array.from(found.values(), (items) => items.map(encode).sort((a, b) => a - b));
  return { nodes: Int32Array.from(found.keys()), labels };
}

const allAlike = (label: string): Error =>
  badInput(`Every label is ${quoted(label)}, so there is nothing to tell apart.`, "Give examples that differ.");

/** The first file decides what the classes are. */
export function encodeClasses(files: readonly LabelFile[], objective: ObjectiveName): [Output, Labelled[]] {
  const isList = objective === "multilabel";
  const separator = isList ? separatorOf(files.flatMap(({ rows }) => rows.map(({ text }) => text))) : undefined;
  const found = files.map(({ rows }) =>
    byNode(rows, (text) => (isList ? splitLabel(text, separator) : [text]), isList),
  );
  const classes = [...new Set([...found[0].values()].flat())].sort();
  if (classes.length < 2) throw allAlike(classes[0] ?? "");
  if (classes.length > MAX_CLASSES)
    throw badInput(
      `There are ${classes.length} different labels, and the limit is ${MAX_CLASSES}.`,
      `Check that the column \`label\` holds classes, or set ${fileKey("objective", "Objective")} to regression.`,
    );
  const places = new Map(classes.map((name, at) => [name, at]));
  return [
    { objective, classes, center: 0, scale: 1 },
    found.map((each) => encoded(each, (name) => places.get(name) ?? -1)),
  ];
}

/** The first file decides what the standard units are. */
export async function encodeNumbers(files: readonly LabelFile[], options: CellFormats): Promise<[Output, Labelled[]]> {
  const found: Map<number, number[]>[] = [];
  for (const file of files) {
    const numberOf = await numbersOf(file, options);
    found.push(byNode(file.rows, (text) => [numberOf(text)]));
  }
  const values = [...found[0].values()].flat();
  if (values.every((value) => value === values[0])) throw allAlike(files[0].rows[0].text);
  const center = mean(values);
  const scale = deviation(values);
  const output: Output = { objective: "regression", classes: [], center, scale };
  return [output, found.map((each) => encoded(each, (value) => (value - center) / scale))];
}

/** Takes every fifth node for validation: where a node has one class, of each class, so that a rare one keeps its few examples. */
export function splitLabels(all: Labelled, objective: ObjectiveName, random: Random): [Labelled, validation: Labelled] {
  const seen = new Int32Array(MAX_CLASSES);
  const train: number[] = [];
  const validation: number[] = [];
  for (const row of random.choose(range(0, all.nodes.length))) {
    const stratum = objective === "multiclass" ? all.labels[row][0] : 0;
    (++seen[stratum] % 5 === 0 ? validation : train).push(row);
  }
  return [subset(all, Int32Array.from(train)), subset(all, Int32Array.from(validation))];
}
