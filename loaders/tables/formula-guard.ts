/**
 * A spreadsheet runs a cell that starts with =, +, - or @ as a formula. Such text is written with an apostrophe in
 * front, and read back without it. Text that already has apostrophes there gains one more, so the pair is exact.
 */
const FORMULA = /^'*(?:[\t\r]|\s*[=+\-@])/;
const NUMBER = /^'*[+-](?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;

const looksLikeFormula = (text: string): boolean => FORMULA.test(text) && !NUMBER.test(text);

export function guardFormula(text: string): string {
  return looksLikeFormula(text) ? `'${text}` : text;
}

export function unguardFormula(cell: string): string {
  return cell.startsWith("'") && looksLikeFormula(cell) ? cell.slice(1) : cell;
}
