/** An experiment's records name no user: each is kept under a hash of the id and the experiment's salt. */
import { createHash } from "node:crypto";
import { amendRecords, type Ledger } from "./ledger.js";

/** It takes the place of an erased user's record, so that a server which is about to count them does not. */
export const ERASED_RECORD = "erased";

export const saltedDigest = (...parts: string[]): Buffer => createHash("sha256").update(JSON.stringify(parts)).digest();

export const keyOfDigest = (digest: Buffer): string => digest.toString("hex", 0, 12);

/** What they added to the totals stays there: taking it out would bias a result by who asks for erasure. */
export function eraseRecords(ledger: Ledger, salt: string, users: readonly string[]): Promise<void> {
  const keys = [...new Set(users)].map((user) => keyOfDigest(saltedDigest(salt, user)));
  return amendRecords(ledger, salt, keys, () => ERASED_RECORD);
}
