/** Samples from a topic, or from impressions and clicks in two. */
import { setImmediate } from "node:timers/promises";
import { badInput } from "../../../core/errors.js";
import { pause, poll } from "../../../core/waiting.js";
import type { Row } from "../requests.js";
import type { TablePreview } from "../sample-table.js";
import { type Feed, type FeedContext, FIRST_SAMPLES, type Step } from "./feed.js";
import { attempt, type Intake, previewObjects, type Sample, type SampleReader } from "./intake.js";
import { type Joined, Topics, type TopicsOptions } from "./topics.js";

/** In milliseconds: between looks, and the longest that a sample waits for its batch to fill. */
const [POLL, LINGER] = [20, 500];
/** A job that follows plans its features on no fewer. */
const LEAST_FIRST = 1000;

export class KafkaFeed implements Feed {
  readonly deadLetters: string;
  private readonly topics: Topics;
  private firsts: Row[] = [];

  constructor(
    private readonly options: TopicsOptions,
    private readonly context: FeedContext,
  ) {
    this.topics = new Topics(options, context);
    this.deadLetters = `the topic ${this.topics.deadLetter}`;
  }

  async preview(): Promise<TablePreview | undefined> {
    const { topics } = this;
    const { follow, signal } = this.context;
    await poll(async () => {
      if (signal?.aborted) return true;
      const isRead = await topics.gather(FIRST_SAMPLES);
      const gathered = topics.ready.length;
      topics.ready = topics.ready.filter((each) => topics.orBury(each.payload, () => this.messageOf(each)));
      const count = topics.ready.length;
      const isEnough = count >= FIRST_SAMPLES || (isRead && gathered === count && (!follow || count >= LEAST_FIRST));
      if (
        count + topics.held === 0 &&
        (isEnough || topics.letters.length > 10 * FIRST_SAMPLES) &&
        topics.letters.length > 0
      )
        throw this.mostlyMalformed(String(topics.letters[0].headers?.reason));
      return isEnough;
    }, POLL);
    this.firsts = topics.ready.map((each) => this.messageOf(each));
    if (this.firsts.length > 0) return previewObjects(this.firsts);
    this.tellHeld();
  }

  async first(reader: SampleReader): Promise<Sample[]> {
    const reasons: string[] = [];
    const noteFault = ({ message }: Error): number => reasons.push(message);
    const samples = this.firsts.splice(0).flatMap((each) => attempt(() => reader.read(each), noteFault) ?? []);
    if (reasons.length <= samples.length) return samples;
    throw this.mostlyMalformed(reasons[0]);
  }

  async *steps(intake: Intake): AsyncGenerator<Step> {
    const { topics } = this;
    const { follow } = this.context;
    for (let since = performance.now(); ; await setImmediate()) {
      const isEnding = (await topics.gather(intake.batchSize())) && !follow;
      const isShort = topics.ready.length < intake.batchSize();
      if (isShort && !isEnding && performance.now() - since < LINGER) {
        await pause(POLL);
        continue;
      }
      const taken = topics.ready.splice(0, intake.batchSize());
      const marks = topics.marks(isEnding && isShort);
      await this.fill(intake, taken);
      await topics.sendLetters();
      yield { batch: intake.take(), marks };
      if (isEnding && isShort && (await topics.isFinished())) return this.tellHeld();
      if (isShort) await pause(POLL);
      since = performance.now();
    }
  }

  settle(): Promise<void> {
    return this.topics.commit();
  }

  close(): Promise<void> {
    return this.topics.close();
  }

  private messageOf({ payload, value }: Joined): Row {
    const message = this.topics.rowOf(payload);
    const { clicks, label } = this.options;
    return clicks === undefined
      ? message
      : { ...message, [label.name]: label.objective === "binary" ? Number(value > 0) : value };
  }

  private async fill(intake: Intake, taken: readonly Joined[]): Promise<void> {
    const read = taken.flatMap((each) => {
      const sample = this.topics.orBury(each.payload, () => intake.reader.read(this.messageOf(each)));
      return sample ? [{ sample, held: each.payload }] : [];
    });
    const chunk = await intake.chunkOf(read.map(({ sample }) => sample));
    for (const [at, { held }] of read.entries()) {
      const reason = intake.add(chunk, at);
      if (reason !== undefined) this.topics.bury(held, reason);
    }
  }

  private mostlyMalformed(reason: string): Error {
    return badInput(`Most of the first messages of ${this.options.topic} are malformed.`, reason);
  }

  private tellHeld(): void {
    const { held } = this.topics;
    if (held > 0)
      this.context.progress.notice(`${held} impressions are still within their window, and are left for the next run.`);
  }
}
