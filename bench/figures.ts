import { cpus } from "node:os";
import { aligned } from "../cli/terminal.js";

export interface Figure {
  name: string;
  value: number;
  /** Such as `>= 2`. A figure that is only reported has none, and holds. */
  target: string | null;
  holds: boolean;
}

const COMPARE = {
  ">=": (value: number, bound: number) => value >= bound,
  ">": (value: number, bound: number) => value > bound,
  "<=": (value: number, bound: number) => value <= bound,
  "<": (value: number, bound: number) => value < bound,
};

const rounded = (value: number): number => Number(value.toPrecision(4));

export const log = (message: string): void => console.error(message);

/** The sections named on the command line, or all. */
export function wanted(section: string): boolean {
  const named = process.argv.slice(2).filter((argument) => !argument.startsWith("-"));
  return named.length === 0 || named.includes(section);
}

export class Figures {
  readonly all: Figure[] = [];

  add(name: string, value: number, relation?: keyof typeof COMPARE, bound = 0): void {
    this.all.push({
      name,
      value: rounded(value),
      target: relation ? `${relation} ${rounded(bound)}` : null,
      holds: relation ? COMPARE[relation](value, bound) : true,
    });
    log(`  ${name}: ${rounded(value)}`);
  }

  print(): void {
    const rows = this.all.map(({ name, value, target, holds }) => [
      name,
      value,
      target ?? "",
      target ? (holds ? "holds" : "MISSED") : "",
    ]);
    const machine = `${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`;
    console.log(
      process.argv.includes("--json")
        ? JSON.stringify(this.all)
        : `${machine}\n${aligned([["Figure", "Value", "Target", ""], ...rows])}`,
    );
  }
}

export const percentile = (values: readonly number[], share: number): number =>
  Float64Array.from(values).sort()[Math.floor(share * values.length)];
export const median = (values: readonly number[]): number => percentile(values, 0.5);

export async function seconds(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}
