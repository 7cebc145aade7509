/** Dense products. The stock kernel gives a weight's gradient, which sums over a whole batch, to a few workgroups. */
import type { TensorInfo } from "@tensorflow/tfjs-core";
import type { GpuBackend } from "./backend.js";

/** A sum is cut into parts until about this many threads have work. */
const BUSY_THREADS = 1 << 16;
const SHORTEST_PART = 128;

export interface Product {
  a: TensorInfo;
  b: TensorInfo;
  transposeA?: boolean;
  bias?: TensorInfo;
  plus?: TensorInfo;
}

/** Each thread has four rows and four columns of one part. Its columns lie apart, so that neighbouring threads read neighbouring numbers. */
const blockSums = (transposeA: boolean, terms: string): string => `
  let part = index / (uniforms.across * uniforms.down);
  let rows = 4 * (index / uniforms.across % uniforms.down) + vec4(0, 1, 2, 3);
  let columns = index % uniforms.across + uniforms.across * vec4(0, 1, 2, 3);
  let lefts = min(rows, vec4(uniforms.height - 1))${transposeA ? "" : " * uniforms.depth"};
  let rights = min(columns, vec4(uniforms.width - 1));
  var sums = mat4x4<f32>();
  for (var k = part * uniforms.span; k < min((part + 1) * uniforms.span, uniforms.depth); k++) {
    let i = lefts + k${transposeA ? " * uniforms.height" : ""};
    let j = rights + k * uniforms.width;
    let right = vec4(b[j.x], b[j.y], b[j.z], b[j.w]);
    sums += mat4x4(a[i.x] * right, a[i.y] * right, a[i.z] * right, a[i.w] * right);
  }
  for (var row = 0; row < 4; row++) {
    for (var column = 0; column < 4; column++) {
      let at = columns[column];
      let cell = (part * uniforms.height + rows[row]) * uniforms.width + at;
      if (rows[row] < uniforms.height && at < uniforms.width) { result[cell] = sums[row][column]${terms}; }
    }
  }`;

const sumOfParts = (terms: string): string => `let cell = index; let at = index % uniforms.width; var total = 0.0;
  for (var part = 0; part < uniforms.parts; part++) { total += sums[part * uniforms.threads + cell]; }
  result[cell] = total${terms};`;

/** (a·b + bias) + plus. The parts are added in order, so the same product always has the same bits. */
export function product(gpu: GpuBackend, { a, b, transposeA = false, bias, plus }: Product): TensorInfo {
  const [depth, width] = b.shape;
  const height = a.shape[transposeA ? 1 : 0];
  const [down, across] = [Math.ceil(height / 4), Math.ceil(width / 4)];
  const room = gpu.maxTensorBytes / (4 * height * width);
  const parts = Math.max(1, Math.floor(Math.min(BUSY_THREADS / (down * across), depth / SHORTEST_PART, room)));
  const terms = `${bias ? " + bias[at]" : ""}${plus ? " + plus[cell]" : ""}`;
  const isWhole = parts === 1;
  const sums = gpu.run(
    {
      key: `product_${transposeA}`,
      code: blockSums(transposeA, isWhole ? terms : ""),
      inputs: isWhole ? { a, b, bias, plus } : { a, b },
      integers: { height, width, depth, down, across, span: Math.ceil(depth / parts) },
      threads: parts * down * across,
    },
    [parts * height, width],
  );
  if (isWhole) return sums;
  const inputs = { sums, bias, plus };
  const total = gpu.run({ key: "parts", code: sumOfParts(terms), inputs, integers: { width, parts } }, [height, width]);
  gpu.disposeData(sums.dataId);
  return total;
}
