import { randomBytes } from "node:crypto";
import { closing, closingOnFailure } from "../../core/closing.js";
import { GraphkinError } from "../../core/errors.js";
import { keyOf } from "../../core/random.js";
import { formatTime } from "../../core/time.js";
import { within } from "../../core/waiting.js";
import { DEFAULT_STORE } from "../../graph-store/store.js";
import type { Reply } from "../../serving/messages.js";
import type { Request } from "../../serving/requests.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import { openLedger } from "../../storage/ledger/open-ledger.js";
import { assign, SIGNED_REQUEST, servedAt, signRequest } from "./assignment.js";
import { ExperimentList } from "./catalogue.js";
import type { CheckedDefinition, Experiment, SaltedExperiment, Variant } from "./definition.js";
import { type HistoryLookup, Recorder } from "./recorder.js";
import { type ExperimentResults, resultsOf } from "./results.js";
import { fingerprintsOf } from "./served-items.js";
import { type Outcome, totalsOf } from "./user-record.js";

/** A user's place in the experiment that is running on a scene. */
export interface Placement {
  experiment: SaltedExperiment;
  variant: Variant;
}

const unsalted = ({ salt: _, ...experiment }: SaltedExperiment): Experiment => experiment;

/** A store's experiments, which any number of processes may share. Others' changes are seen at each `flush`. */
export class Experiments {
  private readonly catalogue: ExperimentList;
  private readonly recorder: Recorder;

  private constructor(
    private readonly ledger: Ledger,
    haveHistory: HistoryLookup,
    private readonly onDropped: () => void,
  ) {
    this.catalogue = new ExperimentList(ledger);
    this.recorder = new Recorder(ledger, this.catalogue, haveHistory);
  }

  /** `onDropped` hears of each reply that goes unrecorded because too many are waiting. */
  static async open(
    store: string | undefined,
    haveHistory: HistoryLookup,
    onDropped = (): void => {},
  ): Promise<Experiments> {
    return closingOnFailure(openLedger(store ?? DEFAULT_STORE), async (ledger) => {
      const experiments = new Experiments(ledger, haveHistory, onDropped);
      await experiments.flush();
      return experiments;
    });
  }

  async list(): Promise<Experiment[]> {
    await this.catalogue.refresh();
    return this.catalogue.all.map(unsalted);
  }

  /** The same salt gives the same split, which is for simulations. */
  async start(
    definition: CheckedDefinition & { history: string },
    { time = Date.now(), salt = randomBytes(12).toString("hex") } = {},
  ): Promise<Experiment> {
    const experiment = { ...definition, started: formatTime(time) };
    await this.catalogue.add({ ...experiment, salt });
    return experiment;
  }

  async results(name: string, now = Date.now()): Promise<ExperimentResults> {
    // A store that is full or read-only still has results to show.
    await this.flush().catch(() => this.catalogue.refresh());
    const experiment = this.catalogue.named(name);
    return resultsOf(unsalted(experiment), totalsOf(await this.ledger.fields(experiment.salt)), now);
  }

  async stop(name: string, time = Date.now()): Promise<ExperimentResults> {
    await this.flush();
    await this.catalogue.stop(name, time);
    return this.results(name);
  }

  remove(name: string): Promise<void> {
    return this.catalogue.remove(name);
  }

  /** It counts nothing. */
  place(scene: string, user: string): Placement | undefined {
    const experiment = this.catalogue.running.find((each) => each.scene === scene);
    return experiment && { experiment, variant: experiment.variants[assign(experiment, user).variant] };
  }

  /** Counts the request `id`, and its reply of `items`. Returns the request id that its feedback must name. */
  expose(
    { experiment }: Placement,
    user: string,
    id: string,
    items: readonly string[],
    time = Date.now(),
    outcome: Outcome = "answered",
  ): string {
    const request = signRequest(experiment, user, id, time);
    const served = { request: keyOf(request), items: fingerprintsOf(request, items), outcome };
    if (!this.recorder.add({ salt: experiment.salt, user, time, ...served })) this.onDropped();
    return request;
  }

  /** It is safe once a later `flush` has ended. False, if too much is waiting to be written. */
  addFeedback(feedback: Request<"feedback">): boolean {
    return !SIGNED_REQUEST.test(feedback.request) || this.recorder.add(feedback);
  }

  /** Returns once the store has it. After a failure it may yet be written, and a repeat counts once. */
  async keepFeedback(
    feedback: Request<"feedback">,
    guard: (work: () => Promise<void>) => Promise<void>,
  ): Promise<void> {
    if (!this.addFeedback(feedback))
      throw new GraphkinError("overloaded", "Too much feedback is waiting for the store.", "Try again shortly.");
    if (SIGNED_REQUEST.test(feedback.request)) await guard(() => this.flush());
  }

  /** The running experiment, if any, in which the request was served to the user. */
  attribute({ user, request }: Request<"feedback">): Reply<"feedback"> {
    const found = this.catalogue.running.find((each) => servedAt(each, user, request) !== undefined);
    return { experiment: found?.name ?? "", variant: found?.variants[assign(found, user).variant].name ?? "" };
  }

  flush(): Promise<void> {
    return this.recorder.flush();
  }

  /** Writes what is waiting, for `patience` milliseconds at the most. */
  async close(patience = 60_000): Promise<void> {
    await closing(this.ledger, () => (this.recorder.isEmpty ? undefined : within(patience, this.flush())));
  }
}
