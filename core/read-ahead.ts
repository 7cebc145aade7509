/** Each item, with a function that fetches the next one early. It never rejects: a failure comes in its turn. */
export async function* readAhead<T>(
  items: AsyncGenerator<T>,
): AsyncGenerator<[item: T, fetchNext: () => Promise<unknown>]> {
  let next: Promise<IteratorResult<T>> | undefined;
  const fetchNext = (): Promise<unknown> => {
    next ??= items.next();
    return next.catch(() => {});
  };
  try {
    for (;;) {
      const { done, value } = await (next ?? items.next());
      next = undefined;
      if (done) return;
      yield [value, fetchNext];
    }
  } finally {
    await items.return(undefined);
  }
}
