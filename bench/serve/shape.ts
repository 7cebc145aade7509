/** The synthetic graph of `bench:serve`, and draws from it. With `--small` it has a tenth of the users, items and edges. */
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { COMMUNITIES } from "../power-law.js";

const USERS = process.argv.includes("--small") ? 100_000 : 1_000_000;
export const SHAPE = { nodes: USERS, edges: 10 * USERS, features: 16, items: USERS / 10 };
const random = new Random("serve");

export const anyUser = (): string => String(random.below(SHAPE.nodes));
export const anyItem = (): string => String(random.below(SHAPE.items));

export const seedsIn = (community: number, count: number): string[] =>
  Array.from(random.choose(range(0, SHAPE.nodes / COMMUNITIES), count), (at) => String(at * COMMUNITIES + community));

/** Six in ten are watches, of items that are as popular as they are in the graph; three are friendships; one sets a user's vector. */
export function anyUpdate(): object {
  const kind = random.below(10);
  if (kind < 6) {
    const item = (Math.floor(random.uniform() ** 3 * SHAPE.items) * 7919) % SHAPE.items;
    return { op: "upsert", edge: "watch", src: anyUser(), dst: String(item) };
  }
  if (kind < 9) {
    const src = random.below(SHAPE.nodes);
    const dst = (src + 1 + random.below(SHAPE.nodes - 1)) % SHAPE.nodes;
    return { op: "upsert", edge: "friend", src: String(src), dst: String(dst) };
  }
  const x = Array.from({ length: SHAPE.features }, () => random.uniform() - 0.5);
  return { op: "upsert", node: "user", id: anyUser(), attributes: { x } };
}
