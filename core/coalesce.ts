/** Makes `work` run one at a time. A call is answered by a run that starts after it, and calls that wait share that run. */
export function coalesced(work: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> | undefined;
  let queued: Promise<void> | undefined;
  const start = (): Promise<void> => {
    queued = undefined;
    running = work().finally(() => {
      running = undefined;
    });
    return running;
  };
  return () => {
    if (running) queued ??= running.then(start, start);
    return queued ?? start();
  };
}
