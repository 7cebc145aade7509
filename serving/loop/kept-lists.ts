/**
 * A scene's lists are kept in a ring of `most` places, so they are bounded with no trimming. Places are given out no
 * faster than one turn of the ring a day. A busy scene thus keeps lists from all hours, each for long enough to get its
 * feedback, and writes nothing for most requests.
 */
import { DAY, parseDuration } from "../../core/time.js";
import type { Ring, ServedEvent, ServedList, Typed } from "../../storage/served/records.js";
import { recordKey, type ServedStore } from "../../storage/served/served-store.js";
import type { Scene } from "../config.js";

const MAX_BLOCK = 100;
const MAX_EVENTS = 2000;

type Limits = NonNullable<Scene["samples"]>;

/** The places that a worker has been given. It asks for no more before `notBefore`. */
interface Block {
  next: number;
  end: number;
  notBefore: number;
  asking?: Promise<void>;
}

/** The ring once it has given out `count` places, and the milliseconds that must pass before it can. */
export function afterTaking(ring: Ring | undefined, count: number, most: number, turn: number, now: number) {
  const { taken = 0, credit: left = most, time = now } = ring ?? {};
  const credit = Math.min(most, left + (Math.max(0, now - time) * most) / turn);
  const wait = Math.max(0, ((count - credit) * turn) / most);
  return { ring: { taken: taken + count, credit: credit - count, time: Math.max(time, now) }, wait };
}

export class KeptLists {
  private readonly blocks = new Map<string, Block>();

  constructor(private readonly served: ServedStore) {}

  /** Whether the scene's next list may get a place. */
  hasRoom(scene: string): boolean {
    const block = this.blocks.get(scene);
    return !block || block.next < block.end || Date.now() >= block.notBefore;
  }

  /** The place for the scene's next list, if it is to be kept. */
  async takePlace(scene: string, limits: Limits): Promise<number | undefined> {
    const block = this.blocks.get(scene) ?? { next: 0, end: 0, notBefore: 0 };
    this.blocks.set(scene, block);
    while (block.next === block.end) {
      if (!block.asking && Date.now() < block.notBefore) return undefined;
      block.asking ??= this.refill(scene, limits, block).finally(() => {
        block.asking = undefined;
      });
      await block.asking;
    }
    return block.next++ % limits.most;
  }

  keep(place: number, list: ServedList & Typed, limits: Limits): Promise<void> {
    const until = list.time + parseDuration(limits.for);
    return this.served.amend("lists", recordKey(list.scene, place), (before) =>
      before?.request === list.request ? before : { ...list, until },
    );
  }

  /** It does nothing unless that place still has this user's list, with the item in it. */
  addEvent(at: { scene: string; place: number; tag: string; user: string }, event: ServedEvent): Promise<void> {
    return this.served.amend("lists", recordKey(at.scene, at.place), (list) => {
      const isIts = list?.request.endsWith(at.tag) && list.user === at.user;
      if (!list || !isIts || !list.items.some(({ id }) => id === event.item)) return list;
      const isKnown = list.events.some((each) => each.item === event.item && each.event === event.event);
      return isKnown || list.events.length >= MAX_EVENTS ? list : { ...list, events: [...list.events, event] };
    });
  }

  private async refill(scene: string, { most, for: lasts }: Limits, block: Block): Promise<void> {
    const count = Math.min(MAX_BLOCK, Math.ceil(most / 1000));
    const span = parseDuration(lasts);
    let given = { end: 0, wait: 0 };
    // So that a store which takes no writes is not tried by every request.
    block.notBefore = Date.now() + 1000;
    await this.served.amend("rings", recordKey(scene), (before) => {
      const { ring, wait } = afterTaking(before, count, most, Math.min(DAY, span), Date.now());
      given = { end: ring.taken, wait };
      return wait > 0 ? before : { ...ring, until: ring.time + 2 * Math.max(DAY, span) };
    });
    block.notBefore = given.wait > 0 ? Date.now() + Math.ceil(given.wait) : 0;
    if (given.wait === 0) Object.assign(block, { next: given.end - count, end: given.end });
  }
}
