import { messageOf } from "../../core/errors.js";
import { purgeStore } from "../../graph-store/maintenance/maintain.js";
import { eraseOutside, type Places } from "./erase-outside.js";
import type { PassResult } from "./pass.js";

/** Takes everyone who has been erased off the disk, in the store and outside it. */
export async function eraseEverywhere({ clean, ...places }: Places & { clean: string[] }): Promise<PassResult> {
  // The purge waits for any load, and the other places may be large, so neither waits for the other.
  const purging = purgeStore(places.store).then(
    () => [],
    (error: unknown) => [{ what: "the store's files", why: messageOf(error, "cli"), isPassing: false }],
  );
  const pass = await eraseOutside(places, clean).finally(() => purging);
  pass.left.push(...(await purging));
  return pass;
}
