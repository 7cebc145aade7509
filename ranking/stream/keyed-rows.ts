/** Rows as the keys that they hold. */

export interface KeyedRows {
  count: number;
  /** Row r's entries run from `offsets[r]` to `offsets[r + 1]`. An entry is the place of its key, and a value. */
  offsets: Int32Array;
  places: Int32Array;
  values: Float32Array;
  /** The distinct keys, and the feature that each is of. */
  keys: Int32Array;
  fields: Int32Array;
}

function doubled<T extends Int32Array | Float32Array>(values: T): T {
  const larger = new (values.constructor as new (length: number) => T)(2 * values.length);
  larger.set(values);
  return larger;
}

/** Gathers rows, and numbers their keys. What `finish` returns is good until the next row is added. */
export class KeyedRowsBuilder {
  private offsets = [0];
  private entries = 0;
  private distinct = 0;
  private places = new Int32Array(256);
  private values = new Float32Array(256);
  private keys = new Int32Array(512);
  private fields = new Int32Array(256);
  /** By a key's low bits, its place plus 1. It is at most a quarter full. */
  private slots = new Int32Array(1024);

  get count(): number {
    return this.offsets.length - 1;
  }

  add(low: number, high: number, value: number, field: number): void {
    if (this.entries === this.places.length) this.grow();
    const { slots, keys } = this;
    const mask = slots.length - 1;
    let slot = low & mask;
    let place = slots[slot] - 1;
    while (place >= 0 && (keys[2 * place] !== low || keys[2 * place + 1] !== high)) {
      slot = (slot + 1) & mask;
      place = slots[slot] - 1;
    }
    if (place < 0) {
      place = this.distinct++;
      slots[slot] = place + 1;
      keys[2 * place] = low;
      keys[2 * place + 1] = high;
      this.fields[place] = field;
    }
    this.places[this.entries] = place;
    this.values[this.entries++] = value;
  }

  endRow(): void {
    this.offsets.push(this.entries);
  }

  finish(): KeyedRows {
    const rows = {
      count: this.count,
      offsets: new Int32Array(this.offsets),
      places: this.places.subarray(0, this.entries),
      values: this.values.subarray(0, this.entries),
      keys: this.keys.subarray(0, 2 * this.distinct),
      fields: this.fields.subarray(0, this.distinct),
    };
    [this.offsets, this.entries, this.distinct] = [[0], 0, 0];
    this.slots.fill(0);
    return rows;
  }

  private grow(): void {
    [this.places, this.values] = [doubled(this.places), doubled(this.values)];
    [this.keys, this.fields] = [doubled(this.keys), doubled(this.fields)];
    const slots = new Int32Array(2 * this.slots.length);
    for (let place = 0; place < this.distinct; place++) {
      let slot = this.keys[2 * place] & (slots.length - 1);
      while (slots[slot] !== 0) slot = (slot + 1) & (slots.length - 1);
      slots[slot] = place + 1;
    }
    this.slots = slots;
  }
}
