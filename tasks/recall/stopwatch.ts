/** Shares out the time that passes among stages, which may take turns. */
export class Stopwatch {
  private readonly seconds: Map<string, number>;
  private last = performance.now();

  /** They are reported in this order. */
  constructor(stages: readonly string[]) {
    this.seconds = new Map(stages.map((stage) => [stage, 0]));
  }

  /** The time since the last call was this stage's. */
  ended(stage: string): void {
    const start = this.last;
    this.last = performance.now();
    this.seconds.set(stage, (this.seconds.get(stage) ?? 0) + (this.last - start) / 1000);
  }

  report(onStage: (stage: string, seconds: number) => void): void {
    for (const [stage, seconds] of this.seconds) onStage(stage, seconds);
  }
}
