/** A list of features: fitted once on training rows, saved with the model, and applied to any row. */
import { z } from "zod";
import { checkShape, strictKeys } from "../core/config-file.js";
import { badInput, GraphkinError } from "../core/errors.js";
import { findNamed } from "../core/schema.js";
import { extractorOf } from "./extractors/catalogue.js";
import type { BuiltFeature, ColumnKind, Entries, Extractor, InputName, RawValue } from "./extractors/extractor.js";
import type { Profile } from "./profile.js";
import { type Layout, type Placed, type Samples, SamplesBuilder } from "./samples.js";

/** A feature as job.yaml has it. Its other keys are its extractor's. */
export type FeatureSpec = { name: string; type: string } & Record<string, unknown>;

export interface Column {
  name: string;
  kind: ColumnKind;
}

export interface Feature {
  name: string;
  type: string;
  options: Record<string, unknown>;
  /** Places among the columns; or, as −1 − place, among the features. */
  inputs: number[];
  /** What a missing first input becomes. */
  default?: number | string;
  use: boolean;
  state?: unknown;
  mayBeMissing?: boolean;
}

export interface FeaturePlan {
  columns: Column[];
  features: Feature[];
  /** For each column, its spread in training. Not every version has them. */
  profiles?: Profile[];
}

const MAX_INDEXES = 2 ** 26;
const common = {
  name: z.string(),
  type: z.string(),
  column: z.string().optional(),
  default: z.union([z.number(), z.string()]).optional(),
  use: z.boolean().default(true),
};

/** The place of a column in `columns`, which gains it if need be. */
export function placeOf(columns: Column[], column: Column): number {
  const found = columns.findIndex(({ name, kind }) => name === column.name && kind === column.kind);
  return found >= 0 ? found : columns.push(column) - 1;
}

function about<T>(name: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof GraphkinError)) throw error;
    throw new GraphkinError(error.code, `The feature ${name}: ${error.problem}`, error.remedy);
  }
}

/** Checks the features, and finds what each reads. `findColumn` throws for a column that is not there, if it `must`. */
export function planFeatures(
  specs: readonly FeatureSpec[],
  findColumn: (input: InputName, must: boolean) => Column | undefined,
  own?: Record<string, Extractor>,
): FeaturePlan {
  const plan: FeaturePlan = { columns: [], features: [] };
  for (const spec of specs) {
    if (plan.features.some(({ name }) => name === spec.name))
      throw badInput(`Two features are named ${spec.name}.`, "Rename one, and give it a `column`.");
    const { options: shape, reads } = about(spec.name, () => extractorOf(spec.type, own));
    const checked = checkShape(strictKeys({ ...shape, ...common }), spec, () => `The feature ${spec.name}`);
    const { name, type, column = name, default: fallback, use, ...options } = checked;
    const resolve = (input: InputName): number => {
      const earlier = plan.features.findIndex((each) => each.name === input.name);
      const found = earlier >= 0 && input.prefersFeature ? undefined : findColumn(input, earlier < 0);
      return found ? placeOf(plan.columns, found) : -1 - earlier;
    };
    const inputs = about(name, () =>
      (typeof reads === "function" ? reads(options, column) : [{ name: column, kind: reads }]).map(resolve),
    );
    plan.features.push({ name, type, options, inputs, default: fallback, use });
  }
  return plan;
}

export class FeatureSet {
  readonly layout: Layout = { numbers: [], fields: [], width: 0, size: 0 };
  private readonly built: (BuiltFeature & { name: string })[] = [];
  /** For each of the layout's numbers and fields, its feature. */
  private readonly sources: Record<"numbers" | "fields", number[]> = { numbers: [], fields: [] };

  /** With `fitOn`, it fits the plan's features on those rows, in place. A row has a value for each of the plan's columns. */
  constructor(
    readonly plan: FeaturePlan,
    own?: Record<string, Extractor>,
    fitOn?: readonly RawValue[][],
  ) {
    const outputs = fitOn?.map((): (RawValue | Entries)[] => []) ?? [];
    for (const [at, feature] of plan.features.entries()) {
      const { name, type, options } = feature;
      const definition = extractorOf(type, own);
      about(name, () => {
        const firsts = fitOn?.map((row, place) => this.inputsOf(feature, row, outputs[place])[0] ?? null);
        if (firsts)
          feature.state = definition.fit?.(
            firsts.filter((value) => value !== null),
            options,
          );
        this.built.push({
          ...definition.build(options, feature.state, (other) => findNamed("earlier feature", this.built, other)),
          name,
        });
      });
      if (!fitOn) continue;
      for (const [place, row] of fitOn.entries()) outputs[place].push(this.extract(at, row, outputs[place]));
      feature.mayBeMissing = outputs.some((own) => own[at] === null);
    }
    this.place();
  }

  /** Each feature's output for a row. */
  outputsOf(row: readonly RawValue[]): (RawValue | Entries)[] {
    const outputs: (RawValue | Entries)[] = [];
    for (let at = 0; at < this.built.length; at++) outputs.push(this.extract(at, row, outputs));
    return outputs;
  }

  /** What a feature reads of a row, given the outputs before it. */
  inputsOf(
    { inputs, default: fallback }: Feature,
    row: readonly RawValue[],
    outputs: readonly (RawValue | Entries)[],
  ): RawValue[] {
    const values = inputs.map((input) => (input >= 0 ? row[input] : (outputs[-1 - input] as RawValue)));
    if (fallback !== undefined) values[0] ??= fallback;
    return values;
  }

  encode(rows: readonly (readonly RawValue[])[]): Samples {
    const { layout, sources } = this;
    const builder = new SamplesBuilder(rows.length, layout);
    const { values } = builder.numbers;
    for (let row = 0; row < rows.length; row++) {
      const outputs = this.outputsOf(rows[row]);
      for (let at = 0; at < layout.numbers.length; at++) {
        const output = outputs[sources.numbers[at]];
        const cell = row * layout.width + layout.numbers[at].start;
        if (typeof output === "number") values[cell] = Math.max(-3e38, Math.min(3e38, output));
        else if (output !== null) values.set(output as Float32Array, cell);
      }
      for (let at = 0; at < layout.fields.length; at++) {
        const output = outputs[sources.fields[at]] as number | Entries | null;
        const { start } = layout.fields[at];
        if (typeof output === "number") builder.add(start + output, 1);
        else if (output)
          for (let place = 0; place < output.ids.length; place++)
            builder.add(start + output.ids[place], output.values[place]);
        builder.endField();
      }
    }
    return builder.finish();
  }

  private extract(at: number, row: readonly RawValue[], outputs: readonly (RawValue | Entries)[]): RawValue | Entries {
    const feature = this.plan.features[at];
    return about(feature.name, () => this.built[at].extract(this.inputsOf(feature, row, outputs)) ?? null);
  }

  private place(): void {
    const { layout, plan } = this;
    for (const side of ["numbers", "fields"] as const) {
      for (const [at, { name, kind, size, isWide, target, length }] of this.built.entries()) {
        const { use, mayBeMissing } = plan.features[at];
        if (kind === "text" && use && !plan.features.some(({ inputs }) => inputs.includes(-1 - at)))
          throw badInput(
            `The feature ${name} is text, which no model reads.`,
            `Add an enum or a hash with \`column: ${name}\`.`,
          );
        if (!use || kind === "text" || (kind === "number" || kind === "vector") !== (side === "numbers")) continue;
        const placed: Placed = { name, kind, start: layout.size, size, isWide, target, length, mayBeMissing };
        layout[side].push(placed);
        this.sources[side].push(at);
        layout.size += size;
      }
      if (side === "numbers") layout.width = layout.size;
    }
    if (layout.size === 0)
      throw badInput("There are no features.", "Give the table more columns, or list some under `features`.");
    if (layout.size > MAX_INDEXES)
      throw badInput(`The features have ${layout.size} ids in all.`, `Use fewer buckets: the limit is ${MAX_INDEXES}.`);
  }
}
