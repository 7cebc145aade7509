import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const prose = (path: string): string => readFileSync(path, "utf8").replace(/^ *```[\s\S]*?^ *```/gm, "");

const anchorsOf = (path: string): string[] =>
  [...prose(path).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

/** A page's links to files and headings that do not exist. */
export function brokenLinks(path: string): string[] {
  const links = [...prose(path).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link);
  return links.filter((link) => {
    const [file, anchor] = link.split("#");
    const target = file ? join(dirname(path), file) : path;
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
}
