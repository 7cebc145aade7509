/** The tables of one process, which saves them as it sees fit. */
import type { Lease, Leases, Tables } from "./contract.js";

export class MemoryTables implements Tables {
  /** Every write sets it, but for one that gives fields the values that they have. */
  isChanged = false;
  private readonly hashes = new Map<string, Map<string, string>>();
  private readonly lists = new Map<string, Uint8Array[]>();
  private readonly held = new Set<string>();

  async get(hash: string, ...fields: string[]): Promise<(string | undefined)[]> {
    return fields.map((field) => this.hashes.get(hash)?.get(field));
  }

  async all(hash: string): Promise<Record<string, string>> {
    return Object.fromEntries(this.hashes.get(hash) ?? []);
  }

  async set(hash: string, fields: Record<string, string | number>, unless?: string): Promise<void> {
    const known = this.hashes.get(hash) ?? new Map<string, string>();
    if (unless !== undefined && known.has(unless)) return;
    this.hashes.set(hash, known);
    for (const [field, value] of Object.entries(fields)) {
      this.isChanged ||= known.get(field) !== String(value);
      known.set(field, String(value));
    }
  }

  async add(hash: string, field: string, amount: number): Promise<number> {
    const sum = Number(this.hashes.get(hash)?.get(field) ?? 0) + amount;
    await this.set(hash, { [field]: sum });
    return sum;
  }

  async items(list: string): Promise<Uint8Array[]> {
    return [...(this.lists.get(list) ?? [])];
  }

  async append(list: string, item: Uint8Array, most: number): Promise<void> {
    const items = this.lists.get(list) ?? [];
    this.lists.set(list, items);
    await this.dropFirst(list, items.push(item) - most);
  }

  async dropFirst(list: string, count: number): Promise<void> {
    this.lists.get(list)?.splice(0, count);
    this.isChanged = true;
  }

  leases(): Leases {
    const { held } = this;
    return {
      isHeld: async (name) => held.has(name),
      async tryAcquire(name): Promise<Lease | undefined> {
        if (held.has(name)) return undefined;
        held.add(name);
        return { isLost: false, release: async () => void held.delete(name) };
      },
    };
  }
}
