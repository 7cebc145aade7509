/** Features' outputs as a stream reads them: 64-bit keys, so there is no vocabulary to fit, and none to outgrow. */
import { hashText, hashWords, keysOf } from "../core/text-keys.js";
import type { Output, RawValue } from "./extractors/extractor.js";
import { keyText } from "./extractors/keys.js";
import type { Feature, FeatureSet, UsedFeature } from "./feature-set.js";
import { type KeyedRows, KeyedRowsBuilder } from "./keyed-rows.js";

/** One wild number must not make a gradient overflow. */
const MAX_VALUE = 1e4;
/** A power of two. */
const CACHED_NUMBERS = 1024;
const key = new Int32Array(2);
const word = new Int32Array(3);

const isPlain = ({ type, inputs, default: fallback, use }: Feature): boolean =>
  type === "key" && inputs.length === 1 && inputs[0] >= 0 && fallback === undefined && use;

/** Two words for each feature, and for the bias after them. A feature's key is a text's, xor its salt. */
export const saltsOf = (features: readonly Feature[]): Int32Array =>
  keysOf([...features.map(({ name }) => `feature ${name}`), "bias"]);

type Add = (low: number, high: number, value: number, field: number) => void;

function addOutput(sink: { add: Add }, { place, kind }: UsedFeature, output: Output): void {
  const add = (id: string | number, value: number): void => {
    word[0] = Number(id);
    if (typeof id === "string") hashText(id, key, 0);
    else hashWords(word, 0, 12, key, 0);
    sink.add(key[0], key[1], Math.max(-MAX_VALUE, Math.min(MAX_VALUE, value || 0)), place);
  };
  if (output === null) add("", 1);
  else if (kind === "number") add(0, Number(output));
  else if (typeof output !== "object") add(output, 1);
  else if (output instanceof Float32Array) for (const [at, value] of output.entries()) add(at, value);
  else if ("ids" in output) for (const [at, id] of output.ids.entries()) add(id, output.values[at]);
  else for (const each of output) add(each, output.length ** -0.5);
}

/** The one entry that a feature of one column gives for each small whole number, which counts mostly are. */
class EntryCache {
  /** For each number: the key's two words, the value, and 1 once those are there. */
  private readonly words = new Int32Array(4 * CACHED_NUMBERS);
  private readonly floats = new Float32Array(this.words.buffer);

  constructor(
    private readonly features: FeatureSet,
    private readonly feature: UsedFeature,
    private readonly column: number,
  ) {}

  /** Where the row's entry is, or -1 if its value is not such a number. */
  find(row: readonly RawValue[]): number {
    const given = row[this.column];
    if (typeof given !== "number" || !Object.is(given & (CACHED_NUMBERS - 1), given)) return -1;
    if (this.words[4 * given + 3] === 0) this.fill(4 * given, row);
    return 4 * given;
  }

  addTo(builder: KeyedRowsBuilder, at: number): void {
    builder.add(this.words[at], this.words[at + 1], this.floats[at + 2], this.feature.place);
  }

  private fill(at: number, row: readonly RawValue[]): void {
    const { feature, words, floats } = this;
    const add: Add = (low, high, value) => {
      words.set([low, high, 0, 1], at);
      floats[at + 2] = value;
    };
    addOutput({ add }, feature, this.features.extract(feature.place, row, []));
  }
}

export class KeyEncoder {
  /** The features that are a column's text and no more, which a reader can hash without making strings; and their columns. */
  readonly plainFields: Int32Array;
  readonly plainColumns: Int32Array;
  /** The columns that the other features read. */
  readonly readColumns: Set<number>;
  readonly salts: Int32Array;
  private readonly others: UsedFeature[];
  /** Those, and the features that they read. */
  private readonly needed: number[];
  /** By place: for features that no other reads, a cache, and where the row in hand is in it. */
  private readonly caches: (EntryCache | undefined)[];
  private readonly cached: Int32Array;

  constructor(private readonly features: FeatureSet) {
    const all = features.plan.features;
    this.plainFields = Int32Array.from(all.keys()).filter((place) => isPlain(all[place]));
    this.plainColumns = this.plainFields.map((place) => all[place].inputs[0]);
    this.others = features.used.filter(({ place }) => !isPlain(all[place]));
    this.needed = features.neededFor(this.others);
    this.readColumns = new Set(this.needed.flatMap((place) => all[place].inputs.filter((input) => input >= 0)));
    this.salts = saltsOf(all);
    const read = new Set(this.needed.flatMap((place) => all[place].inputs.map((input) => -1 - input)));
    this.caches = all.map(({ inputs: [column, ...more] }, place) => {
      const feature = this.others.find(
        (each) => each.place === place && (each.kind === "number" || each.kind === "id"),
      );
      const isOfNumber = more.length === 0 && features.plan.columns[column]?.kind === "number";
      return feature && isOfNumber && !read.has(place) ? new EntryCache(features, feature, column) : undefined;
    });
    this.cached = new Int32Array(all.length);
  }

  /** For each row, the hash of each plain feature's column. */
  hashesOf(rows: readonly (readonly RawValue[])[]): Int32Array {
    return keysOf(rows.flatMap((row) => Array.from(this.plainColumns, (column) => keyText(row[column]))));
  }

  /** Adds the row `at` of `hashes`, whose other columns are `row`. If it throws, it has added nothing. */
  addRow(builder: KeyedRowsBuilder, hashes: Int32Array, at: number, row: readonly RawValue[]): void {
    const { features, plainFields, caches, cached } = this;
    const all = features.plan.features;
    if (this.others.length > 0) {
      const outputs: Output[] = [];
      for (const place of this.needed) {
        cached[place] = caches[place]?.find(row) ?? -1;
        if (cached[place] >= 0) continue;
        outputs[place] = isPlain(all[place]) ? row[all[place].inputs[0]] : features.extract(place, row, outputs);
      }
      for (const feature of this.others) {
        const { place } = feature;
        if (cached[place] >= 0) caches[place]?.addTo(builder, cached[place]);
        else addOutput(builder, feature, outputs[place]);
      }
    }
    builder.addAll(hashes.subarray(2 * plainFields.length * at, 2 * plainFields.length * (at + 1)), plainFields);
    builder.add(0, 0, 1, all.length);
    builder.endRow();
  }

  encode(rows: readonly (readonly RawValue[])[]): KeyedRows {
    const builder = new KeyedRowsBuilder(this.salts);
    const hashes = this.hashesOf(rows);
    for (const [at, row] of rows.entries()) this.addRow(builder, hashes, at, row);
    return builder.finish();
  }
}
