export const SIZE = /^(\d+(?:\.\d+)?)\s*([KMGT])i?B?$/i;

/** The bytes in a size that matches `SIZE`, such as `512MB`. */
export function parseSize(text: string): number {
  const [, amount, unit] = SIZE.exec(text) ?? [];
  return Math.floor(Number(amount) * 1024 ** (1 + "KMGT".indexOf(unit.toUpperCase())));
}
