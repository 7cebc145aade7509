/**
 * The arguments of kernel launches. A step's kernels take the card less time than the host takes to launch them, most of it
 * in making bind groups. So each launch of a step has its own slot in one buffer of uniforms, and finds its group again.
 */
const SLOTS = 2048;
const SLOT_WORDS = 128;
/** A slot keeps this many groups: batches differ in size, and so in some of their buffers. */
const GROUPS_KEPT = 8;

export interface Uniform {
  type: string;
  data: number[];
}

interface Bound {
  pipeline: GPUComputePipeline;
  buffers: GPUBuffer[];
  group: GPUBindGroup;
}

export class Launches {
  private readonly integers = new Int32Array(SLOTS * SLOT_WORDS);
  private readonly floats = new Float32Array(this.integers.buffer);
  private readonly uniforms: GPUBuffer;
  private readonly groups = Array.from({ length: SLOTS }, (): Bound[] => []);
  private sent = 0;
  private next = 0;

  constructor(private readonly device: GPUDevice) {
    const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
    this.uniforms = device.createBuffer({ size: this.integers.byteLength, usage });
  }

  /** The launches whose uniforms are still on the host. */
  get unsent(): number {
    return this.next - this.sent;
  }

  /** The group of the next launch, whose last binding is `fields`. */
  bind(pipeline: GPUComputePipeline, buffers: GPUBuffer[], fields: readonly Uniform[]): GPUBindGroup {
    const slot = this.next++ % SLOTS;
    this.pack(slot, fields);
    const kept = this.groups[slot];
    const known = kept.find(
      (bound) => bound.pipeline === pipeline && bound.buffers.every((buffer, at) => buffer === buffers[at]),
    );
    if (known) return known.group;
    const own = { buffer: this.uniforms, offset: 4 * slot * SLOT_WORDS, size: 4 * SLOT_WORDS };
    const resources = [...buffers.map((buffer) => ({ buffer })), own];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    const group = this.device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
    if (kept.unshift({ pipeline, buffers, group }) > GROUPS_KEPT) kept.pop();
    return group;
  }

  /** Comes before the launches are submitted. */
  send(): void {
    while (this.sent < this.next) {
      const first = this.sent % SLOTS;
      const count = Math.min(this.unsent, SLOTS - first);
      const words = this.integers.subarray(first * SLOT_WORDS, (first + count) * SLOT_WORDS);
      this.device.queue.writeBuffer(this.uniforms, words.byteOffset, words);
      this.sent += count;
    }
  }

  /** A step has been sent, and the next takes the same slots. */
  rewind(): void {
    this.sent = 0;
    this.next = 0;
  }

  /** As WGSL lays out the struct that TensorFlow.js declares: a list of five or six is a struct, and an empty one is a 1. */
  private pack(slot: number, fields: readonly Uniform[]): void {
    let at = slot * SLOT_WORDS;
    let followsStruct = false;
    for (const { type, data } of fields) {
      const words = type === "float32" ? this.floats : this.integers;
      const length = Math.max(1, data.length);
      const alignment = followsStruct || length > 2 ? 4 : length;
      at = Math.ceil(at / alignment) * alignment;
      for (let each = 0; each < length; each++) words[at++] = data[each] ?? 1;
      followsStruct = length > 4;
    }
  }
}
