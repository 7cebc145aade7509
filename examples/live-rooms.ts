/** `node dist/examples/live-rooms.js DIR` writes the example, with a graph.yaml and a job.yaml. */
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Random } from "../core/random.js";

export const TOPICS = 15;
const START = Date.UTC(2026, 0, 1);
const MONTH = 30 * 864e5;
/** Every visit is before this. */
export const END = START + MONTH;

const CITIES = ["Lagos", "Lima", "Pune", "Osaka", "Oslo", "Cork"];
const HOBBIES = "games music food travel sport pets film fashion cars art books dance science comedy crafts".split(" ");

const graphYaml = (
  moreFeatures: string,
): string => `# A synthetic graph: a new product, live rooms, beside two older ones.
nodes:
  user: { file: users.csv, features: { age: number${moreFeatures} } }
  room: { file: rooms.csv, features: { status: category } }
  video: {}
  article: {}
  tag: {}
edges:
  visit: { from: user, to: room, file: visits.csv, weight: seconds, time: at, duplicates: sum }
  friend: { from: user, to: user, undirected: true, file: friends.csv }
  watch: { from: user, to: video, file: watches.csv }
  read: { from: user, to: article, file: reads.csv }
  tagged: { from: room, to: tag, file: tags.csv }
`;

const JOB_YAML = `task: recall
name: rooms
target: visit
repeat: true
eligible: status == "live"
`;

/**
 * Writes a synthetic graph in which user `uN` likes the topic N mod 15, in every product, and so do most of their
 * friends; so it is with rooms, videos and articles. Only two users in five have visited a room. `withProfiles`
 * gives most users a city, and some a few hobbies.
 */
export async function writeLiveRooms(
  directory: string,
  users = 4500,
  seed = 1,
  withProfiles = false,
): Promise<{ graph: string; job: string }> {
  const random = new Random(seed, "live rooms");
  const [rooms, videos, articles] = [users / 10, users / 3, users / 5].map(
    (count) => Math.ceil(count / TOPICS) * TOPICS,
  );
  /** One of `count` things, usually of the topic, and likelier the lower its number. */
  const choose = (topic: number, count: number, loyalty: number, skew = 2): number =>
    TOPICS * Math.floor(random.uniform() ** skew * Math.floor(count / TOPICS)) +
    (random.uniform() < loyalty ? topic % TOPICS : random.below(TOPICS));
  const tables: Record<string, string[]> = {
    users: [withProfiles ? "id,age,city,hobbies" : "id,age"],
    rooms: ["id,status"],
    visits: ["src,dst,seconds,at"],
    ...Object.fromEntries(["friends", "watches", "reads", "tags"].map((name) => [name, ["src,dst"]])),
  };
  const times = (count: number, table: string, row: () => string): void =>
    void tables[table].push(...Array.from({ length: count }, row));
  const profileOf = (user: number): string[] => [
    random.uniform() < 0.9 ? CITIES[Math.floor(random.uniform() ** 2 * CITIES.length)] : "",
    [...new Set(Array.from({ length: random.below(3) }, () => HOBBIES[choose(user, TOPICS, 0.4)]))].join(";"),
  ];
  for (let user = 0; user < users; user++) {
    tables.users.push([`u${user}`, 16 + random.below(50), ...(withProfiles ? profileOf(user) : [])].join());
    times(random.below(4), "friends", () => `u${user},u${choose(user, users, 0.55, 1)}`);
    times(random.below(12), "watches", () => `u${user},v${choose(user, videos, 0.7)}`);
    times(random.below(6), "reads", () => `u${user},a${choose(user, articles, 0.7)}`);
    times(random.uniform() < 0.4 ? 1 + random.below(12) : 0, "visits", () => {
      const room = choose(user, rooms, 0.75);
      const seconds = Math.ceil((room % TOPICS === user % TOPICS ? 120 : 15) / random.uniform() ** 0.7);
      return `u${user},r${room},${seconds},${new Date(START + 1000 * random.below(MONTH / 1000)).toISOString()}`;
    });
  }
  for (let room = 0; room < rooms; room++) {
    tables.rooms.push(`r${room},${random.uniform() < 0.8 ? "live" : "ended"}`);
    times(2, "tags", () => `r${room},t${choose(room, 3 * TOPICS, 0.85, 1)}`);
  }
  await mkdir(directory, { recursive: true });
  for (const [name, lines] of Object.entries(tables))
    await writeFile(join(directory, `${name}.csv`), `${lines.join("\n")}\n`);
  const files = { graph: join(directory, "graph.yaml"), job: join(directory, "job.yaml") };
  await writeFile(files.graph, graphYaml(withProfiles ? ", city: category, hobbies: tokens" : ""));
  await writeFile(files.job, JOB_YAML);
  return files;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { graph, job } = await writeLiveRooms(process.argv[2] ?? "live-rooms");
  console.log(`Wrote a synthetic graph. Next: graphkin load ${graph} && graphkin train ${job}`);
}
