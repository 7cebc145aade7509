import { type ASTNode, Environment, EvaluationError, type ParseResult } from "@marcbachmann/cel-js";
import { LRUCache } from "lru-cache";
import { badInput, choices, messageOf, quoted } from "./errors.js";
import { parseTime } from "./time.js";

export type ValueType = "number" | "text" | "boolean" | "time" | "list";
export type ExpressionValue = number | string | boolean | Date | (string | number)[] | null;

const MAX_EXPRESSION_LENGTH = 10_000;

const environment = new Environment({ unlistedVariablesAreDyn: true, homogeneousAggregateLiterals: false });

// Stored numbers are doubles and `1` is an integer. CEL keeps the two apart; whoever writes `age + 1` does not.
const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "%": (a, b) => a % b,
};
for (const [operator, apply] of Object.entries(ARITHMETIC)) {
  for (const signature of [`double ${operator} int: double`, `int ${operator} double: double`]) {
    environment.registerOperator(signature, (a: number | bigint, b: number | bigint) => apply(Number(a), Number(b)));
  }
}

/** The time that a literal stands for: a date, 20260105, or a count since 1970. */
function timeOf(literal: unknown): number {
  return parseTime(String(literal).replace(/^((?:19|20)\d\d)(\d\d)(\d\d)$/, "$1-$2-$3"));
}

// So that `at < "2026-01-05"` and `at > 1767571200` need no timestamp() around the literal.
const TIMESTAMP = "google.protobuf.Timestamp";
const ORDERINGS: Record<string, (a: number, b: number) => boolean> = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};
for (const type of ["string", "int", "double"]) {
  for (const [operator, holds] of Object.entries(ORDERINGS)) {
    environment.registerOperator(`${TIMESTAMP} ${operator} ${type}: bool`, (a: Date, b) => holds(+a, timeOf(b)));
    environment.registerOperator(`${type} ${operator} ${TIMESTAMP}: bool`, (a, b: Date) => holds(timeOf(a), +b));
  }
  environment.registerOperator(`${TIMESTAMP} == ${type}: bool`, (a: Date, b) => +a === timeOf(b));
}

const COMPARISONS = new Set(["==", "!=", "<", "<=", ">", ">="]);
const BINDING_MACROS = new Set(["all", "exists", "exists_one", "map", "filter"]);
const TEXT_METHODS = new Set(["startsWith", "endsWith", "contains", "matches", "lowerAscii", "upperAscii"]);

function childrenOf(args: unknown): ASTNode[] {
  if (Array.isArray(args)) return args.flatMap(childrenOf);
  return args !== null && typeof args === "object" && "op" in args ? [args as ASTNode] : [];
}

const SCOPES = ["item", "user", "context"];

/** The name that a term is, if it is one: `age`, or with its scope, `user.age`. */
function nameOf(node: ASTNode): string | undefined {
  if (node.op === "id") return node.args;
  if (node.op !== ".") return undefined;
  const [scope, field] = node.args;
  return scope.op === "id" && SCOPES.includes(scope.args) ? `${scope.args}.${field}` : undefined;
}

const termsOf = (node: ASTNode): ASTNode[] => [node, ...childrenOf(node.args).flatMap(termsOf)];

/** The type of a term, where the term alone shows it. */
function evidentType(node: ASTNode | undefined): ValueType | undefined {
  if (node?.op === "value") {
    if (typeof node.args === "string") return "text";
    if (typeof node.args === "boolean") return "boolean";
    return node.args === null ? undefined : "number";
  }
  if (node?.op === "call" && node.args[0] === "timestamp") return "time";
  if (!node || !(node.op === "-_" || node.op in ARITHMETIC)) return undefined;
  return childrenOf(node.args).map(evidentType).find(Boolean);
}

/** Each free name of an expression, with the types that its uses call for. */
function collectUses(node: ASTNode, wanted: ValueType | undefined, uses: Map<string, Set<ValueType>>): void {
  const name = nameOf(node);
  if (name !== undefined) {
    const types = uses.get(name) ?? new Set();
    uses.set(name, wanted ? types.add(wanted) : types);
  } else if (node.op === "rcall" && BINDING_MACROS.has(node.args[0])) {
    const [, list, [variable, ...body]] = node.args;
    const inner = new Map<string, Set<ValueType>>();
    for (const term of body) collectUses(term, undefined, inner);
    inner.delete(String(variable?.args));
    for (const [each, types] of inner) uses.set(each, new Set([...(uses.get(each) ?? []), ...types]));
    collectUses(list, "list", uses);
  } else if (node.op === "in") {
    const [item, list] = node.args;
    collectUses(item, list.op === "list" ? evidentType(list.args[0]) : undefined, uses);
    collectUses(list, "list", uses);
  } else {
    const children = childrenOf(node.args);
    let shared: ValueType | undefined;
    if (["&&", "||", "!_"].includes(node.op)) shared = "boolean";
    else if (["*", "/", "%", "-_"].includes(node.op)) shared = "number";
    else if (COMPARISONS.has(node.op) || node.op === "+") shared = children.map(evidentType).find(Boolean);
    else if (node.op === "rcall" && TEXT_METHODS.has(node.args[0])) shared = "text";
    for (const child of children) collectUses(child, shared, uses);
  }
}

/** Each use of `name`: the operator, and the other operand where that is a literal. */
function mentions(node: ASTNode, name: string): { op: string; literal?: unknown }[] {
  const children = childrenOf(node.args);
  return children.flatMap((child, at) => {
    if (nameOf(child) !== name) return mentions(child, name);
    const other = children[1 - at];
    return [{ op: node.op, literal: other?.op === "value" ? other.args : undefined }];
  });
}

/** How a column or attribute is spelled in an expression: `home city` is `home_city`. */
export function identifierOf(name: string): string {
  return name.replace(/\W/g, "_").replace(/^\d/, "_$&");
}

const compiled = new LRUCache<string, Condition>({ max: 256 });

/** A condition in CEL, such as `age >= 18 && "jazz" in likes`; or an expression that gives a value. */
export class Condition {
  private readonly program: ParseResult;
  private readonly uses = new Map<string, Set<ValueType>>();
  /** Its names that have a scope. One that `has()` asks about is left out of its scope where it is missing. */
  private readonly scoped: { name: string; scope: string; field: string; isOptional: boolean }[];

  constructor(
    readonly source: string,
    private readonly gives: "truth" | "value" = "truth",
  ) {
    if (source.length > MAX_EXPRESSION_LENGTH) {
      throw badInput(`The filter has ${source.length} characters.`, `Keep it within ${MAX_EXPRESSION_LENGTH}.`);
    }
    try {
      this.program = environment.parse(source);
      const { error } = this.program.check();
      if (error) throw error;
    } catch (error) {
      throw this.mistake(error);
    }
    collectUses(this.program.ast, gives === "truth" ? "boolean" : undefined, this.uses);
    const optional = termsOf(this.program.ast).flatMap((term) =>
      term.op === "call" && term.args[0] === "has" ? term.args[1].map(nameOf) : [],
    );
    this.scoped = this.names.flatMap((name) => {
      const [scope, field] = name.split(".");
      return field === undefined ? [] : [{ name, scope, field, isOptional: optional.includes(name) }];
    });
  }

  /** The same, compiled only if it is not among the latest. */
  static of(source: string, gives: "truth" | "value" = "truth"): Condition {
    const key = `${gives} ${source}`;
    const condition = compiled.get(key) ?? new Condition(source, gives);
    compiled.set(key, condition);
    return condition;
  }

  get names(): string[] {
    return [...this.uses.keys()];
  }

  /** Whether its cost is bounded by its length: a regular expression, or a loop within a loop, can run for hours. */
  get isCheap(): boolean {
    const depthOf = (node: ASTNode): number => {
      const added =
        node.op === "rcall" || node.op === "call"
          ? ["matches", "bind"].includes(node.args[0])
            ? 2
            : Number(BINDING_MACROS.has(node.args[0]))
          : 0;
      return added + Math.max(0, ...childrenOf(node.args).map(depthOf));
    };
    return depthOf(this.program.ast) < 2;
  }

  /** The type that the condition treats `name` as, if it shows one. */
  typeOf(name: string): ValueType | undefined {
    return this.uses.get(name)?.values().next().value;
  }

  /**
   * The type for a column that has none of its own. One that is only compared with dates, and is put before or after one as in
   * `joined < "2026-01-05"`, holds times. Where nothing else shows it, an operand of arithmetic, or of `<` and its kin, is a number.
   */
  impliedTypeOf(name: string): ValueType | undefined {
    const uses = mentions(this.program.ast, name);
    const isDate = (literal: unknown): boolean => /^\d{4}-\d\d-\d\d/.test(String(literal));
    const meetsOnlyDates = uses.every(
      ({ op, literal }) => COMPARISONS.has(op) && (literal === null || isDate(literal)),
    );
    if (meetsOnlyDates && uses.some(({ op, literal }) => op in ORDERINGS && isDate(literal))) return "time";
    return this.typeOf(name) ?? (uses.some(({ op }) => op in ARITHMETIC || op in ORDERINGS) ? "number" : undefined);
  }

  /** Whether all that is asked of `name` is `== null` or `!= null`. */
  onlyTestsForNull(name: string): boolean {
    const uses = mentions(this.program.ast, name);
    return uses.length > 0 && uses.every(({ op, literal }) => COMPARISONS.has(op) && literal === null);
  }

  /** Refuses unknown names, and comparisons such as `city != 3` that would hold, or fail, for everyone. */
  check(known: ReadonlyMap<string, ValueType | "any">, owner: string): void {
    const filter = `The ${this.gives === "truth" ? "filter" : "expression"} ${quoted(this.source)}`;
    for (const [name, wanted] of this.uses) {
      const type = known.get(name);
      if (!type)
        throw badInput(
          `${filter} names ${quoted(name)}, which ${owner} does not have.`,
          choices(name, [...known.keys()]),
        );
      if (type === "any") continue;
      const wrong = [...wanted].find((each) => each !== type);
      if (type === "time") {
        const uses = mentions(this.program.ast, name);
        const isCompared = uses.length > 0 && uses.every(({ op }) => COMPARISONS.has(op));
        if (wrong && !isCompared)
          throw badInput(
            `${filter} uses ${name} as ${wrong}, and it holds times.`,
            `Compare it with a date, as in ${name} >= "2026-01-05" && ${name} < "2026-01-06".`,
          );
        for (const { op, literal } of uses) if (COMPARISONS.has(op) && literal != null) timeOf(literal);
        continue;
      }
      if (!wrong) continue;
      throw badInput(
        `${filter} uses ${name} as ${wrong}, and it holds ${type} values.`,
        'Write text in quotes (city == "Paris"), numbers bare (age >= 18), and tokens as "jazz" in likes.',
      );
    }
    for (const term of this.scoped.length > 0 ? termsOf(this.program.ast) : []) {
      const names = COMPARISONS.has(term.op) ? childrenOf(term.args).map(nameOf) : [];
      const [first, second] = names.map((name) => known.get(name ?? ""));
      if (first && second && first !== second && ![first, second].some((type) => type === "any" || type === "time"))
        throw badInput(
          `${filter} compares ${names[0]}, which holds ${first} values, with ${names[1]}, which holds ${second} values.`,
          "Load them as one kind; or for tokens, write it as user.genre in item.genres.",
        );
    }
  }

  /** Null where the result rests on a missing value. `values` has one for each of `names`. */
  evaluate(values: Record<string, ExpressionValue>): unknown {
    try {
      return this.program(this.scoped.length > 0 ? this.nested(values) : values);
    } catch (error) {
      const lacksValue = Object.values(values).some(
        (value) => value === null || (Array.isArray(value) && !value.length),
      );
      if (error instanceof EvaluationError && lacksValue) return null;
      throw this.mistake(error);
    }
  }

  /** False where the answer rests on a missing value, as `age >= 18` does for someone with no age. */
  holds(values: Record<string, ExpressionValue>): boolean {
    const result = this.evaluate(values);
    if (typeof result === "boolean" || result === null) return result === true;
    throw this.mistake("it gives a value, not true or false");
  }

  private nested(values: Record<string, ExpressionValue>): Record<string, unknown> {
    const scopes: Record<string, Map<string, ExpressionValue>> = {};
    for (const { name, scope, field, isOptional } of this.scoped) {
      scopes[scope] ??= new Map();
      if (!isOptional || values[name] !== null) scopes[scope].set(field, values[name]);
    }
    return { ...values, ...scopes };
  }

  private mistake(cause: unknown): Error {
    const isFilter = this.gives === "truth";
    return badInput(
      `The ${isFilter ? "filter" : "expression"} ${quoted(this.source)} is not valid: ${messageOf(cause).split("\n")[0]}.`,
      isFilter
        ? 'Write a CEL condition, such as age >= 18 && city == "Paris".'
        : "Write it in CEL, such as price / size.",
    );
  }
}
