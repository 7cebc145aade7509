/**
 * A model's state is plain data with matrices and typed arrays in it. The arrays go to a safetensors file (a little-endian
 * u64 header length, a JSON header, then the bytes), and the JSON that is left names each by `{"$tensor": NAME}`.
 */

import { open, writeFile } from "node:fs/promises";
import { z } from "zod";
import { closing } from "../../core/closing.js";
import { largeArray, mappedPart, populate } from "../../core/large-arrays.js";
import { Matrix } from "../../tensor/matrix.js";

const ARRAYS = { F32: Float32Array, F64: Float64Array, I32: Int32Array, U8: Uint8Array } as const;
type Values = Float32Array | Float64Array | Int32Array | Uint8Array;
const TYPES = Object.keys(ARRAYS) as (keyof typeof ARRAYS)[];

const entryShape = z.object({
  dtype: z.enum(TYPES),
  shape: z.array(z.int().min(0)).min(1).max(2),
  data_offsets: z.tuple([z.int(), z.int()]),
});

type Entry = z.output<typeof entryShape>;

const CACHE_LINE = 64;

/** The largest power of two, up to a cache line, that divides its length in bytes. */
function alignmentOf({ byteLength }: Values): number {
  const over = byteLength % CACHE_LINE;
  return over & -over || CACHE_LINE;
}

/** Rebuilds `value`, with whatever `replace` returns in the place of the parts for which it returns something. */
function rewrite(value: unknown, path: string[], replace: (part: object, path: string[]) => unknown): unknown {
  if (value === null || typeof value !== "object") return value;
  const inner = (part: unknown, key: string | number): unknown => rewrite(part, [...path, String(key)], replace);
  return (
    replace(value, path) ??
    (Array.isArray(value)
      ? value.map(inner)
      : Object.fromEntries(Object.entries(value).map(([key, part]) => [key, inner(part, key)])))
  );
}

/** The same for a state, whose other arrays and matrices stay as they are. */
export const withPartsReplaced = (state: unknown, replace: (part: object) => unknown): unknown =>
  rewrite(
    state,
    [],
    (part) => replace(part) ?? (part instanceof Matrix || ArrayBuffer.isView(part) ? part : undefined),
  );

/** Those of its matrices too. */
export function arraysOf(state: unknown): ArrayBufferView[] {
  const arrays: ArrayBufferView[] = [];
  withPartsReplaced(state, (part) => {
    const values = part instanceof Matrix ? part.values : part;
    if (ArrayBuffer.isView(values)) arrays.push(values);
  });
  return arrays;
}

/** Writes the arrays of `state` to `path`, and returns the rest. */
export async function writeState(path: string, state: unknown): Promise<unknown> {
  const parts: { name: string; dtype: Entry["dtype"]; shape: number[]; values: Values }[] = [];
  const rest = rewrite(state, [], (part, keys) => {
    const values = (part instanceof Matrix ? part.values : part) as Values;
    const dtype = TYPES.find((type) => values instanceof ARRAYS[type]);
    if (!dtype) return undefined;
    const name = keys.join("/");
    parts.push({ name, dtype, shape: part instanceof Matrix ? [part.rows, part.columns] : [values.length], values });
    return { $tensor: name };
  });
  // The format allows no gaps, so it is the order that aligns the arrays.
  parts.sort((a, b) => alignmentOf(b.values) - alignmentOf(a.values));
  const header: Record<string, Entry> = {};
  let offset = 0;
  for (const { name, dtype, shape, values } of parts) {
    header[name] = { dtype, shape, data_offsets: [offset, offset + values.byteLength] };
    offset += values.byteLength;
  }
  const text = Buffer.from(JSON.stringify(header));
  const start = Buffer.alloc(Math.ceil((8 + text.length) / CACHE_LINE) * CACHE_LINE, " ");
  start.writeBigUInt64LE(BigInt(start.length - 8));
  text.copy(start, 8);
  await writeFile(path, [
    start,
    ...parts.map(({ values }) => new Uint8Array(values.buffer, values.byteOffset, values.byteLength)),
  ]);
  return rest;
}

/** Puts the arrays in `path` back into what `writeState` returned. `mapsLarge` suits a state that is seldom changed. */
export function readState(path: string, rest: unknown, mapsLarge = false): Promise<unknown> {
  return closing(open(path), async (file) => {
    const fill = async <T extends Values>(values: T, position: number): Promise<T> => {
      const bytes = new Uint8Array(values.buffer);
      // A page that is first touched by a read has the process's other threads wait to map memory.
      await populate(bytes);
      for (let done = 0; done < bytes.length; ) {
        const { bytesRead } = await file.read(bytes, done, Math.min(bytes.length - done, 1 << 30), position + done);
        if (bytesRead === 0) throw new Error("the weights are cut short");
        done += bytesRead;
      }
      return values;
    };
    const length = Number(Buffer.from(await fill(new Uint8Array(8), 0)).readBigUInt64LE());
    const header = z
      .record(z.string(), entryShape)
      .parse(JSON.parse(Buffer.from(await fill(new Uint8Array(length), 8)).toString()));
    const arrays = new Map<unknown, Values | Matrix>();
    const { size } = await file.stat();
    // All at once, since each rise in memory starts a collection of the whole heap, which holds up a server.
    const parts = Object.entries(header).map(([name, { dtype, shape, data_offsets }]) => {
      const [Kind, count, position] = [ARRAYS[dtype], shape[0] * (shape[1] ?? 1), 8 + length + data_offsets[0]];
      const isWhole = position + count * Kind.BYTES_PER_ELEMENT <= size;
      const mapped = mapsLarge && isWhole ? mappedPart<Values>(Kind, file.fd, position, count) : undefined;
      return { name, shape, position, mapped, values: mapped ?? largeArray<Values>(Kind, count) };
    });
    for (const { name, shape, position, mapped, values } of parts) {
      if (!mapped) await fill(values, position);
      arrays.set(
        name,
        shape.length === 2 && values instanceof Float32Array ? new Matrix(shape[0], shape[1], values) : values,
      );
    }
    return rewrite(rest, [], (part) => {
      if ("$tensor" in part && !arrays.has(part.$tensor)) throw new Error(`the weights lack ${part.$tensor}`);
      return "$tensor" in part ? arrays.get(part.$tensor) : undefined;
    });
  });
}
