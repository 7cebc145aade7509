/** Plain data as bytes and its large arrays. Those travel as they lie, so they have no limit and leave no copies. */
import { DefaultDeserializer, DefaultSerializer } from "node:v8";
import { largeArray } from "../../core/large-arrays.js";
import { Matrix } from "../../tensor/matrix.js";
import { withPartsReplaced } from "../registry/state-file.js";

declare module "v8" {
  interface DefaultSerializer {
    _writeHostObject(view: ArrayBufferView): void;
  }
  interface DefaultDeserializer {
    _readHostObject(): ArrayBufferView;
  }
}

const KINDS = [Uint8Array, Int32Array, Uint32Array, Float32Array, Float64Array];
/** A smaller array is not worth a message of its own. */
const LEAST_APART = 2 ** 20;

export class Packer extends DefaultSerializer {
  readonly arrays: ArrayBufferView[] = [];
  readonly bytes: Buffer;

  constructor(value: unknown) {
    super();
    this.writeHeader();
    this.writeValue(value);
    this.bytes = this.releaseBuffer();
  }

  override _writeHostObject(view: ArrayBufferView): void {
    const kind = view.byteLength < LEAST_APART ? -1 : KINDS.indexOf(view.constructor as (typeof KINDS)[number]);
    this.writeUint32(kind + 1);
    if (kind < 0) {
      super._writeHostObject(view);
      return;
    }
    this.writeDouble(view.byteLength / KINDS[kind].BYTES_PER_ELEMENT);
    this.arrays.push(view);
  }
}

/** Its `arrays`, which are within the memory budget, are still to be filled. */
export class Unpacker extends DefaultDeserializer {
  readonly arrays: ArrayBufferView[] = [];
  readonly value: unknown;

  constructor(bytes: Uint8Array) {
    super(bytes);
    this.readHeader();
    this.value = this.readValue();
  }

  override _readHostObject(): ArrayBufferView {
    const kind = this.readUint32() - 1;
    if (kind < 0) return super._readHostObject();
    const array = largeArray<ArrayBufferView>(KINDS[kind], this.readDouble());
    this.arrays.push(array);
    return array;
  }
}

/** A class does not travel, so matrices are marked. */
export const markMatrices = (value: unknown): unknown =>
  withPartsReplaced(value, (part) =>
    part instanceof Matrix ? { $matrix: [part.rows, part.columns, part.values] } : undefined,
  );

/** Each small array also gets memory of its own, in the place of a view of the whole message. */
export const restoreMatrices = (value: unknown): unknown =>
  withPartsReplaced(value, (part) => {
    if ("$matrix" in part) return new Matrix(...(restoreMatrices(part.$matrix) as [number, number, Float32Array]));
    return ArrayBuffer.isView(part) && part.byteLength < LEAST_APART ? (part as Uint8Array).slice() : undefined;
  });
