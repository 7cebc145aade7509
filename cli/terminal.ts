import { SingleBar } from "cli-progress";
import type { Progress } from "../core/progress.js";

/** Users' text must not move the cursor or recolour the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A progress bar and notices, on standard error. Where that is no terminal, only the notices show. */
export class TerminalProgress implements Progress {
  readonly surface = "cli";
  private readonly bar = new SingleBar({
    format: "{bar} {percentage}% {stage}",
    barsize: 24,
    clearOnComplete: true,
    stream: process.stderr,
  });

  step(stage: string, done: number, total: number): void {
    if (done >= total) return void this.clear();
    if (!this.bar.isActive) this.bar.start(1000, 0, { stage: printable(stage) });
    this.bar.update(Math.floor((1000 * done) / total), { stage: printable(stage) });
  }

  notice(message: string): void {
    this.clear();
    process.stderr.write(`${printable(message)}\n`);
  }

  clear(): void {
    this.bar.stop();
  }
}

/** Rows as aligned columns. */
export function aligned(rows: readonly (readonly (string | number)[])[]): string {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell)).replaceAll("\n", "\\n")));
  const widths = cells[0].map((_, at) => cells.reduce((widest, row) => Math.max(widest, row[at].length), 0));
  return cells
    .map((row) =>
      row
        .map((cell, at) => cell.padEnd(widths[at]))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
