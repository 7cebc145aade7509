import fc from "fast-check";
import { expect, test } from "vitest";
import { loadContract, mapStructs, toStruct } from "../../proto/contract.js";
import { replyEncoder } from "../../serving/grpc/replies.js";
import { SERVICE } from "../../serving/grpc/status.js";

const methods = loadContract("graphkin.proto")[SERVICE];

test.each([
  ["Recall", { model: "music", version: 3, degraded: true }],
  ["Similar", { model: "music", version: 3 }],
  ["Recommend", { scene: "home", models: [{ model: "music", version: 3 }], cursor: "é" }],
])("a reply to %s reads as the library's own encoding does", (name, rest) => {
  const method = methods[name];
  const plain = {
    id: fc.oneof(fc.string(), fc.string({ minLength: 100, maxLength: 120 })),
    score: fc.double(),
    channel: fc.constantFrom("gnn", "cooccurrence"),
  };
  const any = fc.record(
    { ...plain, id: fc.string({ unit: "grapheme" }), attributes: fc.record({ title: fc.string() }) },
    { requiredKeys: ["id", "score", "channel"] },
  );
  const item = fc.oneof({ arbitrary: fc.record(plain), weight: 9 }, { arbitrary: any, weight: 1 });
  const property = fc.property(fc.array(item, { maxLength: 6 }), (items) => {
    const reply = { ...rest, items };
    const expected = method.responseDeserialize(method.responseSerialize(mapStructs(reply, toStruct)));
    expect(method.responseDeserialize(replyEncoder(method)(reply))).toEqual(expected);
  });
  fc.assert(property, { numRuns: 300, seed: 1 });
});
