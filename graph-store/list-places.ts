const LEAST_SLOTS = 16;
/** A slot has its node plus 1, the start of that node's list, and its length. */
const WORDS = 3;
const FULLEST = 0.7;

/** Where each cached node's list lies, by open addressing. Its size follows what it holds, and not the graph. */
export class ListPlaces {
  private slots = new Int32Array(WORDS * LEAST_SLOTS);
  private count = 0;
  private readonly mostSlots: number;

  constructor(bytes: number) {
    this.mostSlots = Math.max(LEAST_SLOTS, 2 ** Math.floor(Math.log2(Math.min(2 ** 28, bytes / (4 * WORDS)))));
  }

  /** How many more nodes it can take. */
  get room(): number {
    return Math.floor(FULLEST * this.mostSlots) - this.count;
  }

  /** 0 for a node that is not there. */
  startOf(node: number): number {
    return this.slots[this.find(node) + 1];
  }

  lengthOf(node: number): number {
    return this.slots[this.find(node) + 2];
  }

  /** A new node is left out where there is no room for it. */
  set(node: number, start: number, length: number): void {
    if (this.slots[this.find(node)] === 0) {
      if (this.room <= 0 || (start === 0 && length === 0)) return;
      if (++this.count > (FULLEST * this.slots.length) / WORDS) this.widen();
    }
    this.put(node, start, length);
  }

  clear(): void {
    this.slots.fill(0);
    this.count = 0;
  }

  private put(node: number, start: number, length: number): void {
    const at = this.find(node);
    this.slots[at] = node + 1;
    this.slots[at + 1] = start;
    this.slots[at + 2] = length;
  }

  /** The node's slot, or the empty one that would take it. */
  private find(node: number): number {
    const { slots } = this;
    let at = WORDS * (Math.imul(node, 0x9e3779b1) >>> (Math.clz32(slots.length / WORDS) + 1));
    while (slots[at] !== 0 && slots[at] !== node + 1) at = at + WORDS === slots.length ? 0 : at + WORDS;
    return at;
  }

  private widen(): void {
    const old = this.slots;
    this.slots = new Int32Array(2 * old.length);
    for (let at = 0; at < old.length; at += WORDS) if (old[at] !== 0) this.put(old[at] - 1, old[at + 1], old[at + 2]);
  }
}
