import { badInput } from "../core/errors.js";
import type { Store } from "./key-values.js";
import { LmdbStore } from "./lmdb-store.js";

export const DEFAULT_STORE = ".graphkin/store";

export function storeAt(address: string): Store {
  // Only the scheme is repeated, since the rest of a URL may hold a password.
  const scheme = /^([a-z][a-z0-9+]+):\/\//i.exec(address)?.[1];
  if (scheme) throw badInput(`This release has no ${scheme}:// store.`, "Give --store a directory.");
  return new LmdbStore(address);
}
