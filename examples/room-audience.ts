/** How the synthetic users of the live-room example respond to the rooms that they are shown. */
import { writeFile } from "node:fs/promises";
import type { Random } from "../core/random.js";
import { sigmoid } from "../training/metrics.js";
import { END, TOPICS } from "./live-rooms.js";

const DEVICES = ["phone", "laptop", "tablet", "tv"];

const topicOf = (id: string): number => Number(id.slice(1)) % TOPICS;

/** The lower `skew` is, the fewer are on phones. */
export const contextOf = (random: Random, skew: number): { device: string; minutes_online: number } => ({
  device: DEVICES[Math.floor(random.uniform() ** skew * DEVICES.length)],
  minutes_online: Math.ceil(-12 * Math.log(random.uniform())),
});

/** The seconds for which a user watches a room, or 0 where they do not click on it. */
export function secondsWatched(random: Random, user: string, room: string, device: string): number {
  const isLiked = topicOf(user) === topicOf(room);
  const chance = sigmoid((isLiked ? -0.9 : -2.2) + (device === "phone" ? 0.4 : 0));
  return random.uniform() < chance ? Math.ceil(-(isLiked ? 90 : 60) * Math.log(random.uniform())) : 0;
}

/** A click log of the two days after the graph's last visit, for a ranker to learn from. */
export async function writeImpressions(path: string, random: Random, users: number, rooms: number): Promise<void> {
  const lines = ["user,room,time,device,minutes_online,click"];
  for (let request = 0; request < users; request++) {
    const user = random.below(users);
    const { device, minutes_online } = contextOf(random, 3);
    const time = new Date(END + Math.floor((request / users) * 2 * 86_400) * 1000).toISOString();
    for (let place = 0; place < 4; place++) {
      const room = place === 0 ? TOPICS * random.below(rooms / TOPICS) + (user % TOPICS) : random.below(rooms);
      const click = Number(secondsWatched(random, `u${user}`, `r${room}`, device) > 0);
      lines.push([`u${user}`, `r${room}`, time, device, minutes_online, click].join());
    }
  }
  await writeFile(path, `${lines.join("\n")}\n`);
}
