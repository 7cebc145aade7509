/** `node dist/examples/social-graph.js DIR` writes a synthetic social graph, with a graph.yaml and seed users. */
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Random } from "../core/random.js";

const CIRCLES = 12;
const CITIES = ["Lisbon", "Oslo", "Nairobi", "Osaka", "Lima", "Perth"];
const INTERESTS = [
  "running",
  "cooking",
  "jazz",
  "chess",
  "travel",
  "films",
  "gardening",
  "football",
  "comics",
  "yoga",
  "cars",
  "hiking",
];

const GRAPH_YAML = `# A synthetic social graph.
nodes:
  user: { file: users.csv, id: id, features: { age: number, city: category, likes: tokens }, keys: [email] }
edges:
  friend: { from: user, to: user, undirected: true, file: friends.csv, src: a, dst: b }
`;

export interface SocialGraph {
  graph: string;
  seeds: string;
  /** Everyone who would respond, seed or not. */
  responders: Set<string>;
}

/**
 * Writes a synthetic graph of users in circles of friends, each circle with its own taste. The users under 45 in the
 * first two circles respond to the campaign, and a fifth of them are its seeds.
 */
export async function writeSocialGraph(directory: string, size = 5000, seed = 1): Promise<SocialGraph> {
  const random = new Random(seed, "social graph");
  const usually = <T>(chance: number, own: T, any: readonly T[]): T =>
    random.uniform() < chance ? own : any[random.below(any.length)];
  const [users, friends, responders] = [["id,age,city,likes,email"], ["a,b"], new Set<string>()];
  for (let user = 0; user < size; user++) {
    const circle = user % CIRCLES;
    const age = 16 + random.below(55);
    const likes = new Set([0, 1, 2].map(() => usually(0.25, INTERESTS[circle], INTERESTS)));
    users.push(
      [
        `u${user}`,
        random.uniform() < 0.03 ? "" : age,
        usually(0.3, CITIES[circle % CITIES.length], CITIES),
        [...likes].join(" "),
        `u${user}@example.com`,
      ].join(","),
    );
    if (circle < 2 && age < 45) responders.add(`u${user}`);
    for (let left = 1 + Math.floor(3 / random.uniform() ** 0.4); left > 0; left--) {
      const other =
        random.uniform() < 0.75 ? circle + CIRCLES * random.below(Math.floor(size / CIRCLES)) : random.below(size);
      if (other !== user) friends.push(`u${user},u${other}`);
    }
  }
  const seeds = ["id", ...[...responders].filter((_, at) => at % 5 === 0)];
  await mkdir(directory, { recursive: true });
  for (const [name, lines] of Object.entries({ users, friends, seeds }))
    await writeFile(join(directory, `${name}.csv`), `${lines.join("\n")}\n`);
  await writeFile(join(directory, "graph.yaml"), GRAPH_YAML);
  return { graph: join(directory, "graph.yaml"), seeds: join(directory, "seeds.csv"), responders };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await writeSocialGraph(process.argv[2] ?? "people");
