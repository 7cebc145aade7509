/** Asks a recall model about moments that it has not seen, as a server would have asked it then. */
import { range } from "../../core/arrays.js";
import type { Progress } from "../../core/progress.js";
import { relation } from "../../core/schema.js";
import { type EdgeMask, EVERY, maskWhere } from "../../sampling/edge-mask.js";
import type { Cut } from "../../sampling/sample-spec.js";
import type { ChannelSet } from "../recall/channel-set.js";
import { channelsFor, choose } from "../recall/choosing.js";
import { type History, NO_HISTORY, readHistories, withSession } from "../recall/histories.js";
import { visibilityOf } from "../recall/towers/probe.js";
import { USER_BATCH } from "../recall/validation.js";
import { type CandidateList, describeByIndex, type ListSource } from "./candidate-list.js";
import type { RankerPlan } from "./format.js";
import type { Question } from "./holdout.js";

export interface Sample {
  question: Question;
  list: CandidateList;
  /** For each item of the list: whether the user took it, and in a logged list, its position. */
  labels: Uint8Array;
  positions?: Int32Array;
}

export interface SampleOptions {
  cut: Cut;
  /** The model's channels, which know nothing that the cut hides. */
  set: ChannelSet;
  depth: number;
  signals: RankerPlan["signals"];
}

export class SampleMaker {
  constructor(
    private readonly model: ListSource,
    private readonly options: SampleOptions,
  ) {}

  async make(questions: readonly Question[], progress: Progress): Promise<Sample[]> {
    const samples: Sample[] = [];
    for (let first = 0; first < questions.length; first += USER_BATCH) {
      samples.push(...(await this.ask(questions.slice(first, first + USER_BATCH))));
      progress.step("Making the ranker's samples", samples.length, questions.length);
    }
    return samples;
  }

  private async ask(questions: Question[]): Promise<Sample[]> {
    const { model } = this;
    const { set, depth, signals } = this.options;
    const { state } = model;
    const histories = await this.historiesOf(questions);
    const users = Int32Array.from(await Promise.all(questions.map((each, row) => this.askerOf(each, histories[row]))));
    const logged = await Promise.all(questions.map((each) => this.knownOf(each)));
    const slates = await set.slates(
      {
        users,
        histories,
        visibility: visibilityOf(questions, this.cutFor(questions)),
        channels: channelsFor(state, undefined),
        depth: Math.max(depth, state.depth),
        also: logged.map((shown) => set.catalogue.slotsOf(shown?.items ?? new Int32Array(0))),
      },
      { repeat: model.settings.repeat },
    );
    const lists = logged[0] ? [] : choose(state, slates, undefined, depth);
    const samples: Sample[] = [];
    for (const [row, question] of questions.entries()) {
      const items = logged[row]?.items ?? Int32Array.from(lists[row], ({ slot }) => set.catalogue.itemOf(slot));
      const list = await describeByIndex(model, signals, {
        user: question.user,
        time: this.timeOf(question),
        context: question.context,
        slate: slates[row],
        items,
        scores: lists[row]?.map(({ score }) => score),
      });
      const labels = Uint8Array.from(items, (item) => Number(question.wanted.includes(item)));
      samples.push({ question, list, labels, positions: logged[row]?.positions });
    }
    return samples;
  }

  /** Only these users' held-out edges stay hidden. A server sees all that their friends have, even what it has not learned from. */
  private cutFor(questions: Question[]): Cut {
    const { data, target } = this.model;
    const { before, hidden } = this.options.cut;
    const users = new Set(questions.map(({ user }) => user));
    const ofUsers = (mask: EdgeMask): EdgeMask => {
      const { from, to } = relation(data.graph.schema, mask.edge);
      return maskWhere(
        mask,
        (src, dst) =>
          (from === target.from && users.has(src)) || (to === target.from && (dst === EVERY || users.has(dst))),
      );
    };
    return { before, hidden: hidden?.map(ofUsers) };
  }

  private timeOf({ time }: Question): number | undefined {
    return this.options.cut.before === undefined ? undefined : time;
  }

  private async historiesOf(questions: Question[]): Promise<History[]> {
    const { data, behaviors, target, state } = this.model;
    const known = questions.filter(({ user }) => user >= 0);
    const users = Int32Array.from(known, ({ user }) => user);
    const stored = await readHistories(data.cachedView, behaviors, users, visibilityOf(known, this.options.cut));
    const gap = target.edge.timed ? state.counts.usualGap : undefined;
    return questions.map((question) => {
      const { history, session } = question;
      const read = stored[known.indexOf(question)] ?? NO_HISTORY;
      if (history) return { ...read, events: history };
      return session?.length ? withSession(read, session, gap) : read;
    });
  }

  /** A user who had nothing by then is a stranger, whatever brought them into the graph later. */
  private async askerOf(question: Question, { events, dislikes }: History): Promise<number> {
    const { data, state, behaviors, target } = this.model;
    const { user } = question;
    if (user < 0) return -1;
    if (events.items.length + dislikes.length > 0) return user;
    if (!state.isDescribed) return -1;
    const node = Int32Array.of(user);
    const time = this.timeOf(question);
    for (const step of data.view.relations) {
      if (step.from !== target.from || behaviors.all.some((each) => each.step.name === step.name)) continue;
      if ((await data.view.samplerOf(step).degrees(node, time))[0] > 0) return user;
    }
    return (await this.haveAttributes(target.from, node, time))[0] ? user : -1;
  }

  /** Of a logged list, the items that were known without it. Another may be in the graph only because it was taken. */
  private async knownOf(question: Question): Promise<Question["shown"]> {
    const { state, set, target } = this.model;
    if (!question.shown) return undefined;
    const { items, positions } = question.shown;
    const hasEvents = (item: number): boolean => state.counts.degrees[set.catalogue.slotOf(item)] > 0;
    if (items.every(hasEvents)) return question.shown;
    const described = await this.haveAttributes(target.to, items, this.timeOf(question));
    const kept = range(0, items.length).filter((at) => described[at] || hasEvents(items[at]));
    return { items: kept.map((at) => items[at]), positions: kept.map((at) => positions[at]) };
  }

  private async haveAttributes(type: string, nodes: Int32Array, time = Number.POSITIVE_INFINITY): Promise<boolean[]> {
    const rows = await this.model.data.graph.attributesAsOf(type, nodes, new Float64Array(nodes.length).fill(time));
    return rows.map((row) => row.some((value) => value !== null));
  }
}
