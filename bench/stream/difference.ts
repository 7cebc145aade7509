/** The largest difference between the numbers of two models' states. It is infinite where anything else differs. */
export function largestDifference(a: unknown, b: unknown): number {
  if (Object.is(a, b)) return 0;
  if (typeof a === "number" && typeof b === "number")
    return Number.isNaN(a - b) ? Number.POSITIVE_INFINITY : Math.abs(a - b);
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return Number.POSITIVE_INFINITY;
  const keys = Object.keys(a);
  if (keys.length !== Object.keys(b).length) return Number.POSITIVE_INFINITY;
  return keys.reduce((most, key) => Math.max(most, largestDifference(Reflect.get(a, key), Reflect.get(b, key))), 0);
}
