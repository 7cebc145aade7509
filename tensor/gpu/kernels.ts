/** Graphkin's own kernels in WGSL. As on the CPU, each output element has one thread, so none needs an atomic. */
import type { TensorInfo } from "@tensorflow/tfjs-core";
import type { Csr } from "../csr.js";
import type { DeviceKernels } from "../kernel-contract.js";
import type { GpuBackend, TableShard } from "./backend.js";
import { product } from "./product.js";

const CELL = "let row = index / uniforms.width; let at = index % uniforms.width;";
const EACH_ENTRY = "for (var entry = offsets[row]; entry < offsets[row + 1]; entry++)";
const IN_SHARD = "if (own < 0 || own >= uniforms.count) { return; }";
const SOURCE = "indexes[entry] * uniforms.width + at";
const OWN = "entry * uniforms.width + at";

/** The same bits as `scramble` in core/random.ts. */
const SCRAMBLE = `fn scramble(value : u32) -> u32 {
  var x = (value ^ (value >> 16u)) * 0x21f0aaadu;
  x = (x ^ (x >> 15u)) * 0x735a2d97u;
  return x ^ (x >> 15u);
}`;

const pattern = ({ offsets, indexes }: Csr): Record<string, Int32Array> => ({ offsets, indexes });

export const gpuKernels: DeviceKernels<GpuBackend> = {
  Affine: (gpu, { x, weight, bias, plus }) => product(gpu, { a: x, b: weight, bias, plus }),

  SegmentSum(gpu, { x }, { csr, mean }) {
    const code = `${CELL} var total = 0.0;
      ${EACH_ENTRY} { total += x[${SOURCE}]; }
      result[index] = total${mean ? " / f32(max(1, offsets[row + 1] - offsets[row]))" : ""};`;
    return gpu.run({ key: `sum_${mean}`, code, inputs: { ...pattern(csr), x }, integers: { width: x.shape[1] } }, [
      csr.rows,
      x.shape[1],
    ]);
  },

  Spmm(gpu, { x, weights }, { csr, order }) {
    const width = x.shape[1];
    const heads = weights.shape[1];
    const code = `${CELL} let head = at / uniforms.share; var total = 0.0;
      ${EACH_ENTRY} { total += weights[${order ? "order[entry]" : "entry"} * uniforms.heads + head] * x[${SOURCE}]; }
      result[index] = total;`;
    return gpu.run(
      {
        key: "spmm",
        code,
        inputs: { ...pattern(csr), x, weights, order },
        integers: { width, heads, share: width / heads },
      },
      [csr.rows, width],
    );
  },

  GatherRows(gpu, { x }, { rows }) {
    const width = x.shape[1];
    const code = `${CELL} let own = rows[row] - uniforms.first; ${IN_SHARD} result[index] = x[own * uniforms.width + at];`;
    let output: number[] | TensorInfo = [rows.length, width];
    for (const { tensor, first } of gpu.shardsOf(x)) {
      const integers = { width, first, count: tensor.shape[0] };
      output = gpu.run({ key: "gather", code, inputs: { x: tensor, rows }, integers }, output);
    }
    return output as TensorInfo;
  },

  PutRows(gpu, { table, values }, { rows }) {
    const width = table.shape[1];
    const code = `${CELL} result[rows[row] * uniforms.width + at] = given[index];`;
    gpu.run(
      { key: "put", code, inputs: { given: values, rows }, integers: { width }, threads: rows.length * width },
      table,
    );
    return [];
  },

  EdgeDot(gpu, { targets, sources }, { csr, heads }) {
    const code = `let entry = index / uniforms.heads; let first = (index % uniforms.heads) * uniforms.share; var total = 0.0;
      for (var at = first; at < first + uniforms.share; at++) { total += targets[owners[entry] * uniforms.width + at] * sources[${SOURCE}]; }
      result[index] = total;`;
    const width = sources.shape[1];
    const inputs = { owners: csr.entryRows, indexes: csr.indexes, targets, sources };
    return gpu.run({ key: "edgeDot", code, inputs, integers: { width, heads, share: width / heads } }, [
      csr.entries,
      heads,
    ]);
  },

  EdgeSoftmax(gpu, { logits }, { csr }) {
    const code = `${CELL} var top = -3.4e38; var total = 0.0;
      ${EACH_ENTRY} { top = max(top, logits[${OWN}]); }
      ${EACH_ENTRY} { total += exp(logits[${OWN}] - top); }
      ${EACH_ENTRY} { result[${OWN}] = exp(logits[${OWN}] - top) / total; }`;
    const width = logits.shape[1];
    return gpu.run(
      {
        key: "softmax",
        code,
        inputs: { offsets: csr.offsets, logits },
        integers: { width },
        threads: csr.rows * width,
      },
      logits.shape,
    );
  },

  EdgeSoftmaxGrad(gpu, { weights, grad }, { csr }) {
    const code = `${CELL} var expected = 0.0;
      ${EACH_ENTRY} { expected += weights[${OWN}] * grad[${OWN}]; }
      ${EACH_ENTRY} { result[${OWN}] = weights[${OWN}] * (grad[${OWN}] - expected); }`;
    const width = grad.shape[1];
    return gpu.run(
      {
        key: "softmaxGrad",
        code,
        inputs: { offsets: csr.offsets, weights, grad },
        integers: { width },
        threads: csr.rows * width,
      },
      grad.shape,
    );
  },

  Extreme(gpu, { x }, { csr, max }) {
    const code = `${CELL} var best = 0.0;
      ${EACH_ENTRY} { let value = x[${SOURCE}]; best = select(${max ? "max" : "min"}(best, value), value, entry == offsets[row]); }
      result[index] = best;`;
    return gpu.run({ key: `extreme_${max}`, code, inputs: { ...pattern(csr), x }, integers: { width: x.shape[1] } }, [
      csr.rows,
      x.shape[1],
    ]);
  },

  MatchSum(gpu, { own, other, amounts }, { csr }) {
    const code = `${CELL} var total = 0.0;
      ${EACH_ENTRY} { if (other[${SOURCE}] == own[index]) { total += ${amounts ? `amounts[${SOURCE}]` : "1.0"}; } }
      result[index] = total;`;
    return gpu.run(
      { key: "matchSum", code, inputs: { ...pattern(csr), own, other, amounts }, integers: { width: own.shape[1] } },
      own.shape,
    );
  },

  Dropout(gpu, { x }, { names, key, threshold, scale }) {
    const width = x.shape.slice(1).reduce((size, length) => size * length, 1);
    const counter = names ? "bitcast<u32>(names[row]) * u32(uniforms.width) + u32(at)" : "u32(index)";
    const code = `${CELL} let bits = scramble(scramble((${counter}) ^ 0x9e3779b9u) + bitcast<u32>(uniforms.key));
      result[index] = select(x[index] * uniforms.scale, 0.0, bits < bitcast<u32>(uniforms.threshold));`;
    return gpu.run(
      {
        key: "dropout",
        code,
        functions: SCRAMBLE,
        inputs: { x, names },
        integers: { key, threshold, width },
        floats: { scale },
      },
      x.shape,
    );
  },

  Activation(gpu, { x }, { kind, alpha }) {
    const code = `let value = x[index]; result[index] = select(value, ${kind === "elu" ? "exp(value) - 1.0" : "value * uniforms.alpha"}, value < 0.0);`;
    return gpu.run({ key: kind, code, inputs: { x }, floats: { alpha } }, x.shape);
  },

  ActivationGrad(gpu, { grad, output }, { kind, alpha }) {
    const code = `let value = activated[index]; result[index] = grad[index] * select(${kind === "elu" ? "value + 1.0" : "uniforms.alpha"}, 1.0, value > 0.0);`;
    return gpu.run({ key: `${kind}Grad`, code, inputs: { grad, activated: output }, floats: { alpha } }, grad.shape);
  },

  // A shader has one output, so the moments and the weights take a pass each.
  Adam(gpu, { weights, moments, grad }, { rows, step }) {
    const place = `${CELL} let own = ${rows ? "rows[row]" : "row"} - uniforms.first; ${IN_SHARD}
      let mean = 2 * own * uniforms.width + at; let square = mean + uniforms.width;`;
    const average = `${place} let g = grad[index];
      result[mean] = uniforms.beta1 * result[mean] + (1.0 - uniforms.beta1) * g;
      result[square] = uniforms.beta2 * result[square] + (1.0 - uniforms.beta2) * g * g;`;
    const descend = `${place} let weight = (own + uniforms.skip) * uniforms.width + at;
      result[weight] = (1.0 - uniforms.decay) * result[weight] - uniforms.rate * moments[mean] / (sqrt(moments[square]) + uniforms.epsilon);`;
    for (const { tensor, first } of gpu.shardsOf(moments)) {
      const table = gpu.shardsOf(weights).findLast((shard) => shard.first <= first) as TableShard;
      const integers = { width: grad.shape[1], first, count: tensor.shape[0], skip: first - table.first };
      const shared = { integers, floats: { ...step }, threads: grad.shape[0] * grad.shape[1] };
      gpu.run({ ...shared, key: "adamMoments", code: average, inputs: { grad, rows } }, tensor);
      gpu.run({ ...shared, key: "adamWeights", code: descend, inputs: { moments: tensor, rows } }, table.tensor);
    }
    return [];
  },
};
