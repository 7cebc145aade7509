/** The `most` commonest terms that occur `least` times or more, with their counts. Ties go by spelling. */
export function commonTerms(terms: Iterable<string>, least: number, most: number): [term: string, count: number][] {
  const counts = new Map<string, number>();
  for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + 1);
  return [...counts]
    .filter(([, count]) => count >= least)
    .sort(([a, first], [b, second]) => second - first || (a < b ? -1 : 1))
    .slice(0, most);
}
