/** Something that requests use while it may be replaced. It is closed when its last user lets go; its maker is the first. */
export class Shared<T> {
  private users = 1;

  constructor(
    readonly value: T,
    private readonly close: () => Promise<void>,
  ) {}

  retain(): this {
    this.users++;
    return this;
  }

  async release(): Promise<void> {
    if (--this.users === 0) await this.close();
  }

  /** Runs `work` and then lets go, without making the caller wait for the closing. */
  async releasing<R>(work: (value: T) => Promise<R>): Promise<R> {
    try {
      return await work(this.value);
    } finally {
      this.release().catch(() => {});
    }
  }
}
