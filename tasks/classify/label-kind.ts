/** Tells from the labels' text whether they are classes, lists of classes, or numbers. */
import { fileKey } from "../../core/controls.js";
import { badInput, type GraphkinError, quoted } from "../../core/errors.js";
import { CURRENCY } from "../../loaders/tables/number-field.js";
import type { ObjectiveName } from "./objectives.js";

/** Up to this many different whole numbers are classes. */
const FEW_NUMBERS = 20;
/** The share of labels that must look like numbers. The others are then faults in the file. */
const MOSTLY = 0.8;

const MONEY = `(?:(?:${CURRENCY})\\s*)?`;
const DIGITS = "(?:\\d{1,3}(?:[\\s,.'’]\\d{3})+|\\d*)(?:[.,]\\d+)?(?<=\\d)(?:[eE][-+]?\\d+)?";
const NUMBER = new RegExp(`^\\(?[-+−]?${MONEY}-?${DIGITS}\\s*${MONEY}%?\\)?$`, "u");
/** A data frame saves 3 as 3.0 once its column has a gap. */
const WHOLE = /^[-+]?\d+(\.00?)?$/;
/** As JSON writes one, or Python. */
const LIST = /^\[.*\]$/s;
const LIST_ITEM = /"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s,'"][^,]*)/g;

/** The classes that a label lists. */
export function splitLabel(text: string, separator?: string): string[] {
  const unescaped = (item: string): string =>
    item.replace(/\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g, (escaped) => JSON.parse(`"${escaped}"`));
  const items = LIST.test(text)
    ? Array.from(text.slice(1, -1).matchAll(LIST_ITEM), ([, json, python, bare]) => python ?? bare ?? unescaped(json))
    : separator === undefined
      ? [text]
      : text.split(separator);
  return [...new Set(items.map((item) => item.trim()).filter(Boolean))];
}

/** How the labels that have `separator` in them would split. */
function survey(distinct: ReadonlySet<string>, separator: string): { recurs: boolean; standAlone: boolean } {
  const uses = new Map<string, number>();
  for (const text of distinct)
    if (text.includes(separator))
      for (const item of splitLabel(text, separator)) uses.set(item, (uses.get(item) ?? 0) + 1);
  const alone = [...uses.keys()].filter((item) => distinct.has(item)).length;
  return { recurs: alone > 0 || [...uses.values()].some((count) => count > 1), standAlone: alone > 0.9 * uses.size };
}

/** What sets classes apart, in labels that are known to be lists. A space may also be part of a name. */
export function separatorOf(texts: readonly string[]): string | undefined {
  const plain = texts.filter((text) => !LIST.test(text));
  const found = [";", "|", ","].find((separator) => plain.some((text) => text.includes(separator)));
  return (
    found ?? (survey(new Set(plain), " ").standAlone || plain.every((text) => /^[\d ]+$/.test(text)) ? " " : undefined)
  );
}

function inDoubt(source: string, cause: string, ...objectives: ObjectiveName[]): GraphkinError {
  return badInput(
    `The labels in ${source} ${cause}.`,
    `Set ${fileKey("objective", "Objective")} to ${objectives.join(" or ")}.`,
  );
}

/** Classes are numbered from 0 or 1 with few gaps, and each has several examples. */
function objectiveOfWhole(texts: readonly string[], source: string): ObjectiveName {
  const values = Float64Array.from(new Set(texts.map(Number))).sort();
  const isCode = texts.some((text) => /^0\d/.test(text));
  const repeats = texts.length >= 2 * values.length;
  const isNumbering = (values[0] === 0 || values[0] === 1) && values[values.length - 1] <= 1.1 * values.length;
  if (isCode || values.length <= FEW_NUMBERS / 2) return "multiclass";
  if (!repeats) return "regression";
  if (values.length <= FEW_NUMBERS || isNumbering) return "multiclass";
  const cause = `are ${values.length} whole numbers from ${values[0]} to ${values.at(-1)}, which may be amounts or the codes of classes`;
  throw inDoubt(source, cause, "regression", "multiclass");
}

/** Refuses where two readings are about as likely. */
export function guessObjective(texts: readonly string[], source: string): ObjectiveName {
  const distinct = new Set(texts);
  const lists = texts.filter((text) => LIST.test(text));
  if (lists.length === texts.length || lists.some((text) => /^\[["']/.test(text))) return "multilabel";
  if (survey(distinct, ";").recurs || survey(distinct, "|").recurs) return "multilabel";
  const commas = survey(distinct, ",");
  const example = quoted(texts.find((text) => text.includes(",")) ?? "");
  const commasMay = (readings: string): string => `have commas, as in ${example}, which may ${readings}`;
  const numbers = texts.filter((text) => NUMBER.test(text));
  if (numbers.length === texts.length && commas.standAlone)
    throw inDoubt(source, commasMay("be decimal marks or set classes apart"), "regression", "multilabel");
  if (commas.standAlone || survey(distinct, " ").standAlone) return "multilabel";
  if (
    numbers.length >= MOSTLY * texts.length &&
    !texts.some((text) => /^\d+(, ?\d+){2,}$/.test(text) && !NUMBER.test(text))
  )
    return numbers.every((text) => WHOLE.test(text)) ? objectiveOfWhole(numbers, source) : "regression";
  if (commas.recurs)
    throw inDoubt(source, commasMay("set classes apart or be part of their names"), "multilabel", "multiclass");
  return "multiclass";
}
