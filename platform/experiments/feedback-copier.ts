import { coalesced } from "../../core/coalesce.js";
import { formatTime } from "../../core/time.js";
import { within } from "../../core/waiting.js";
import type { Producer } from "../../loaders/kafka/producer.js";
import { type Backlog, type DatedFeedback, tooMuchWaiting } from "../../serving/loop/backlog.js";
import type { Request } from "../../serving/requests.js";

const PATIENCE = 2000;

/** Copies the feedback that comes by API to its topic. While Kafka is away, the copies wait in the store. */
export class FeedbackCopier {
  private readonly queue: string;
  private readonly unsent: DatedFeedback[] = [];
  /** Calls at the same moment share a request. */
  private readonly flush = coalesced(() => this.send(this.unsent.splice(0)));
  /** While it is set, no call waits for the brokers. */
  private isAway = false;
  /** Ends with the last of the sends that were given up on. */
  private settled = Promise.resolve();

  constructor(
    private readonly producer: Producer,
    private readonly topic: string,
    private readonly backlog: Backlog,
  ) {
    this.queue = `topic ${topic}`;
  }

  /** Ends once the brokers have it, or else the store. */
  async add(given: Request<"feedback">): Promise<void> {
    const feedback = { ...given, time: given.time ?? Date.now() };
    let sending = Promise.resolve(false);
    if (!this.isAway) {
      this.unsent.push(feedback);
      sending = this.flush().then(
        () => true,
        () => false,
      );
      if (await within(PATIENCE, sending)) return;
      this.isAway = true;
    }
    const keeping = this.backlog.add(this.queue, [feedback]);
    // Brokers that were only slow must not get it twice.
    const settling = Promise.all([sending, keeping]).then(async ([isSent]) => {
      if (isSent) await this.backlog.remove(this.queue, feedback);
    });
    this.settled = Promise.allSettled([this.settled, settling]).then(() => {});
    if (!(await keeping)) throw tooMuchWaiting();
  }

  /** Sends what waits in the store, whichever server put it there. */
  readonly catchUp = async (): Promise<void> => {
    const { backlog, queue } = this;
    const waits = (await backlog.queues()).includes(queue);
    await this.settled;
    if (waits) await backlog.drain(queue, (all) => this.send(all));
    else this.isAway = false;
  };

  private send(all: readonly DatedFeedback[]): Promise<void> {
    const letters = all.map((each) => ({
      key: each.user,
      value: JSON.stringify({ ...each, time: formatTime(each.time) }),
    }));
    return this.producer.send(this.topic, letters, () => {
      this.isAway = false;
    });
  }
}
