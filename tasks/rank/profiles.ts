/** The spread of a ranker's columns in training, which its version keeps, to compare with what it is served. */
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { asText, type RawValue } from "../../features/extractors/extractor.js";
import { measureOf, type Profile, profileOf } from "../../features/profile.js";
import type { InputsState } from "./format.js";
import type { Inputs } from "./inputs.js";

const PROFILED_ROWS = 5000;
const LIST_OF_EDGES = /^(user|item)\.(history|times)\.[^.]+$/;

/** A profile for each of the plan's columns, from whole rows. It names no user, even where another column mentions one. */
export function profileColumns(
  { plan: { columns }, roles }: InputsState,
  rows: readonly (readonly RawValue[])[],
): Profile[] {
  const valuesAt = (column: number): RawValue[] => rows.map((row) => row[column]);
  const users = new Set(
    columns.flatMap(({ name }, at) => (name === roles.user ? valuesAt(at) : [])).map((value) => asText(value ?? "")),
  );
  return columns.map(({ name, kind }, at) => {
    const holdsIds = [roles.user, roles.item, roles.group].includes(name) || LIST_OF_EDGES.test(name);
    return profileOf(measureOf(kind, holdsIds), valuesAt(at), users);
  });
}

/** Profiles a sample of a table's rows, with what the graph adds to them, and keeps the result in the plan. */
export async function profileInputs(inputs: Inputs, rows: readonly RawValue[][]): Promise<void> {
  const chosen = new Random("profile").choose(range(0, rows.length), PROFILED_ROWS).sort();
  const whole = await inputs.complete(Array.from(chosen, (at) => rows[at]));
  inputs.state.plan.profiles = profileColumns(inputs.state, whole);
}
