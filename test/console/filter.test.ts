import fc from "fast-check";
import { test } from "vitest";
import { Condition } from "../../core/expression.js";
import { celOf } from "../../serving/console/pages/audiences/filter.js";

const awkward = fc.constantFrom('"', "'", "\\", "\n", "\0", " || true", "é", "😀", "\\u0041", '"""', "//", "a");
const text = fc.string({ unit: awkward, minLength: 1, maxLength: 4 });
const holds = (rule, values) => new Condition(celOf([rule])).holds(values);

test("whatever text a filter is given, it matches that text and no other", () => {
  const property = fc.property(fc.array(text, { minLength: 1, maxLength: 3 }), text, (values, other) =>
    [values[0], other].every((own) => {
      const answers = [
        holds({ identifier: "city", test: "is", values }, { city: own }),
        !holds({ identifier: "city", test: "is not", values }, { city: own }),
        holds({ identifier: "likes", test: "has", values }, { likes: [own] }),
        !holds({ identifier: "likes", test: "has not", values }, { likes: [own] }),
      ];
      return answers.every((answer) => answer === values.includes(own));
    }),
  );
  fc.assert(property, { seed: 1 });
});

test("a filter compares numbers as arithmetic does", () => {
  const number = fc.oneof(
    fc.integer({ min: -2, max: 2 }),
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.constant(1e20),
  );
  const property = fc.property(number, number, (age, bound) =>
    Object.entries({ ">=": age >= bound, "<": age < bound, "==": age === bound }).every(
      ([test, expected]) => holds({ identifier: "age", test, values: [String(bound)] }, { age }) === expected,
    ),
  );
  fc.assert(property, { seed: 1 });
});
