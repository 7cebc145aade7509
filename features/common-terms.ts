/** The `most` commonest terms that occur `least` times or more, with their counts. Ties go by spelling, or by size. */
export function commonTerms<Term extends string | number>(
  terms: Iterable<Term>,
  least: number,
  most: number,
): [term: Term, count: number][] {
  const counts = new Map<Term, number>();
  for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + 1);
  return [...counts]
    .filter(([, count]) => count >= least)
    .sort(([a, first], [b, second]) => second - first || (a < b ? -1 : 1))
    .slice(0, most);
}
