/** The address holds what a page shows: its subject in the path, and its choices in the query. `#/models/music/3?tab=Metrics` */
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

/** What a page is given: the parts of the path after its own name. `#/models/music/3` gives music and 3. */
export interface PageProps {
  path: string[];
}

/** What is empty is left out. */
export type Query = Record<string, string | number | undefined>;
type Part = string | number;
type Target = Part[] | [...Part[], Query];

/** `replaceState` has no event of its own. */
const REPLACED = "addressreplace";

export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).flatMap(([key, value = ""]) => (value === "" ? [] : [[key, String(value)]]));
  return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export function href(...target: Target): string {
  const given: (Part | Query)[] = target;
  const parts = given.filter((part) => typeof part !== "object");
  const query = given.find((part) => typeof part === "object");
  return withQuery(`#/${parts.map(encodeURIComponent).join("/")}`, query ?? {});
}

function currentAddress(): { path: string; query: URLSearchParams } {
  const [path, ...query] = location.hash.split("?");
  return { path, query: new URLSearchParams(query.join("?")) };
}

function partsOf(path: string): string[] {
  try {
    return path.split("/").slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [path];
  }
}

/** Renders again whenever the address changes. */
function useCurrentAddress(): ReturnType<typeof currentAddress> {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    const listening = new AbortController();
    for (const event of ["hashchange", REPLACED]) addEventListener(event, follow, { signal: listening.signal });
    follow();
    return () => listening.abort();
  }, []);
  return currentAddress();
}

export function useRoute(): string[] {
  const { path } = useCurrentAddress();
  return useMemo(() => partsOf(path), [path]);
}

/** Goes to another address, unless the user has left meanwhile: slow work must not pull them back. */
export function useNavigate(): (...target: Target) => void {
  const isHere = useRef(true);
  useLayoutEffect(
    () => () => {
      isHere.current = false;
    },
    [],
  );
  return (...target) => {
    if (isHere.current) location.hash = href(...target);
  };
}

/** Like `useState`, but it outlasts Back and a reload, and can be sent as a link. Setting it adds no step to the history. */
export function useAddress(key: string, usual = ""): [value: string, set: (value: string) => void] {
  const set = (value: string): void => {
    const { path, query } = currentAddress();
    history.replaceState(
      null,
      "",
      withQuery(path || "#/", { ...Object.fromEntries(query), [key]: value === usual ? "" : value }),
    );
    dispatchEvent(new Event(REPLACED));
  };
  return [useCurrentAddress().query.get(key) ?? usual, set];
}

/** One of the `choices`: the first, unless the address names another. */
export function useAddressChoice<T extends string>(
  key: string,
  choices: readonly T[],
): [value: T, set: (value: T) => void] {
  const [text, set] = useAddress(key, choices[0]);
  return [choices.find((each) => each === text) ?? choices[0], set];
}

/** Undefined, unless the text is a whole number from 0 up. Anyone can type an address. */
export const wholeNumberOf = (text: string): number | undefined => (/^\d{1,15}$/.test(text) ? Number(text) : undefined);

export function useAddressNumber(key: string, usual = 0): [value: number, set: (value: number) => void] {
  const [text, set] = useAddress(key, String(usual));
  return [wholeNumberOf(text) ?? usual, (value) => set(String(value))];
}
