/** From a user's history to what the channels read of it. */
import { IndexSet } from "../../core/index-set.js";
import { integers } from "../../core/slabs.js";
import type { Behaviors } from "./behaviors.js";
import type { Catalogue } from "./catalogue.js";
import type { Asker } from "./channels/channel.js";
import type { History } from "./histories.js";
import { LONG_HISTORY, sizeOf } from "./stored-histories.js";

export class Askers {
  private readonly long = new WeakMap<History, { asker: Asker; repeat: boolean; version: number }>();

  constructor(
    private readonly catalogue: Catalogue,
    private readonly behaviors: Behaviors,
  ) {}

  /** A user never gets their dislikes, themselves, nor unless items may `repeat`, what they have. */
  of(user: number, history: History, repeat = false): Asker {
    const { catalogue } = this;
    const { version } = catalogue;
    const isLong = sizeOf(history) >= LONG_HISTORY;
    const known = isLong ? this.long.get(history) : undefined;
    if (known?.asker.user === user && known.repeat === repeat && known.version === version) return { ...known.asker };
    const { target } = this.behaviors;
    const { events } = history;
    const { levels } = events;
    const slots = catalogue.slotsOf(events.items);
    const dislikes = catalogue.slotsOf(history.dislikes);
    const members = integers(dislikes.length + 1 + (repeat ? 0 : slots.length));
    members.set(dislikes);
    members[dislikes.length] = target.from === target.to && user >= 0 ? catalogue.slotOf(user) : -1;
    for (let at = 0, to = dislikes.length + 1; to < members.length; at++, to++)
      members[to] = levels[at] === 1 ? slots[at] : -1;
    const asker = { user, history: events, slots, dislikes, barred: new IndexSet(members), friends: undefined };
    if (isLong) this.long.set(history, { asker: { ...asker }, repeat, version });
    return asker;
  }
}
