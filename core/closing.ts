/** What has been opened is closed, whichever way the work on it ends. */

export interface Closable {
  close(): unknown;
}

/** Runs `work` on what has been opened, and then closes it. */
export async function closing<Opened extends Closable, T>(
  opening: Opened | Promise<Opened>,
  work: (opened: Opened) => Promise<T> | T,
): Promise<T> {
  const opened = await opening;
  try {
    return await work(opened);
  } finally {
    await opened.close();
  }
}

/** For work whose result takes over what has been opened. */
export async function closingOnFailure<Opened extends Closable, T>(
  opening: Opened | Promise<Opened>,
  work: (opened: Opened) => Promise<T> | T,
): Promise<T> {
  const opened = await opening;
  try {
    return await work(opened);
  } catch (error) {
    await opened.close();
    throw error;
  }
}

/** Several things that are closed as one, the latest first. */
export class Closers {
  private readonly all: Closable[] = [];

  add<Opened extends Closable>(opened: Opened): Opened {
    this.all.unshift(opened);
    return opened;
  }

  async close(): Promise<void> {
    for (const each of this.all.splice(0)) await each.close();
  }
}
