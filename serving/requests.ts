/** What a request may hold. The fields are those of proto/graphkin.proto. */
import { z } from "zod";
import { strictKeys } from "../core/config-file.js";
import { messageOf } from "../core/errors.js";
import { Condition } from "../core/expression.js";
import { MAX_ID_BYTES } from "../core/schema.js";
import { parsePastTime } from "../core/time.js";
import { STRATEGIES } from "../graph-store/neighbor-sampler.js";
import type { Given } from "../graph-store/node-filter.js";
import { countryCode } from "../loaders/people/phone.js";
import type { ItemConditions } from "../tasks/recall/filters/item-filters.js";
import { MAX_SESSION } from "../tasks/recall/options.js";

export const LIMITS = {
  bodyBytes: 4 * 2 ** 20,
  ids: 1000,
  recallTop: 1000,
  session: MAX_SESSION,
  fields: 100,
  rows: 1000,
  contextLength: 32_768,
  exclude: 10_000,
  cursorLength: 2 ** 20,
  seeds: 10_000,
  lookalikeTop: 100_000,
  audienceTop: 10_000_000,
  hops: 4,
  fanout: 1000,
  sampledEdges: 10_000,
  updates: 10_000,
  filterLength: 1000,
  feedbackValue: 1e9,
};

/** In protobuf, an empty text or a 0 is a field that was left out. */
const unlessUnset = <T extends z.ZodType>(shape: T) =>
  z.preprocess((value) => (value === "" || value === 0 || value === null ? undefined : value), shape);

export const id = z.preprocess(
  (value) => (Number.isSafeInteger(value) ? String(value) : value),
  z.string("expected an id, in quotes").min(1, "the id is empty"),
);
const ids = (most: number) => z.array(id).max(most, `expected at most ${most} ids`);
const top = (usual: number, most: number) =>
  unlessUnset(z.int().min(1).max(most, `expected at most ${most}`).default(usual));
const text = unlessUnset(z.string().max(2000).optional());
const model = z.string().min(1).max(200);

export const cheapExpression = (gives: "truth" | "value") =>
  z
    .string()
    .max(LIMITS.filterLength, `expected at most ${LIMITS.filterLength} characters`)
    .superRefine((source, check) => {
      try {
        if (!Condition.of(source, gives).isCheap)
          check.addIssue("a request's filter cannot use `matches`, or one loop within another");
      } catch (error) {
        check.addIssue(messageOf(error));
      }
    });
export const where = unlessUnset(cheapExpression("truth").optional());

const pastTime = z.union([z.string().max(100), z.number()], "expected a time").transform((value, check) => {
  try {
    return parsePastTime(value);
  } catch (error) {
    check.addIssue(messageOf(error));
    return z.NEVER;
  }
});
/** These wait in memory, so their length is bounded. */
const shortId = id.refine(({ length }) => length <= MAX_ID_BYTES, `expected at most ${MAX_ID_BYTES} characters`);

const row = z.record(z.string(), z.unknown());
/** It is read again for every row. */
const context = unlessUnset(
  row
    .refine(
      (value) => JSON.stringify(value).length <= LIMITS.contextLength,
      `expected at most ${LIMITS.contextLength} characters of JSON`,
    )
    .optional(),
);
const upToRows = <T extends z.ZodType>(shape: T) =>
  z.array(shape).max(LIMITS.rows, `expected at most ${LIMITS.rows}`).optional();
const listing = {
  top: top(20, LIMITS.recallTop),
  where,
  exclude: ids(LIMITS.exclude).optional(),
  fields: z.array(z.string().max(200)).max(LIMITS.fields).optional(),
};
const session = ids(LIMITS.session).optional();
/** No user has the empty id. */
const userOrNone = (shape: z.ZodType<string>) =>
  z.preprocess((value) => (value === "" || value === null ? undefined : value), shape.default(""));
const namesSomeone = ({ user, items }: { user: string; items?: string[] }): boolean => Boolean(user || items?.length);
const NO_ONE = "expected a user, or items";
/** Ids, email addresses, phone numbers or their hashes. */
export const people = ids(LIMITS.exclude);
const screening = {
  where,
  exclude: people.optional(),
  country: unlessUnset(countryCode.optional()),
  allow_unmatched: z.boolean().optional(),
};

export const REQUESTS = {
  score: strictKeys({ model, ids: ids(LIMITS.ids).default([]) }),
  link: strictKeys({
    model,
    pairs: z
      .array(strictKeys({ src: id, dst: id }))
      .max(LIMITS.ids, `expected at most ${LIMITS.ids} pairs`)
      .default([]),
  }),
  embed: strictKeys({ model, ids: ids(LIMITS.ids).default([]), node: text }),
  audience: strictKeys({
    model,
    top: z.preprocess((value) => (value === "all" ? LIMITS.audienceTop : value), top(1000, LIMITS.audienceTop)),
    ...screening,
  }),
  lookalike: strictKeys({
    seeds: ids(LIMITS.seeds).min(1),
    top: top(1000, LIMITS.lookalikeTop),
    ...screening,
    node: text,
  }),
  recall: strictKeys({ model, user: userOrNone(id), items: session, ...listing, channel: text }).refine(
    namesSomeone,
    NO_ONE,
  ),
  similar: strictKeys({ model, items: ids(LIMITS.session).min(1), ...listing, channel: text }),
  predict: strictKeys({
    model,
    user: unlessUnset(id.optional()),
    items: upToRows(id),
    context,
    rows: upToRows(row),
    features: upToRows(
      strictKeys({
        indexes: z.array(z.int()).default([]),
        values: z.array(z.number().min(-3e38).max(3e38)).default([]),
      }),
    ),
    debug: z.boolean().optional(),
  }),
  recommend: strictKeys({
    scene: model,
    user: userOrNone(shortId),
    items: session,
    ...listing,
    context,
    cursor: unlessUnset(z.string().max(LIMITS.cursorLength).optional()),
  }).refine(namesSomeone, NO_ONE),
  feedback: strictKeys({
    request: z.string().min(1).max(200),
    user: shortId,
    item: shortId,
    event: unlessUnset(z.string().max(40).default("click")),
    value: z.number().min(0).max(LIMITS.feedbackValue).default(1),
    time: unlessUnset(pastTime.optional()),
  }),
  sample: strictKeys({
    node: id,
    path: z.array(z.string()).min(1).max(LIMITS.hops).optional(),
    fanout: z.array(z.int().min(1).max(LIMITS.fanout)).min(1).max(LIMITS.hops).optional(),
    strategy: unlessUnset(z.enum(STRATEGIES).optional()),
    before: text,
    where,
    seed: z.int().optional(),
  }).refine(
    ({ path, fanout = [10] }) =>
      (path ?? fanout).reduce<number>((edges, _, hop) => edges * (fanout[hop] ?? fanout[0]), 1) <= LIMITS.sampledEdges,
    `the fan-outs multiply to more than ${LIMITS.sampledEdges} edges`,
  ),
  neighbors: strictKeys({ node: id, edge: text, before: text, where, top: top(1000, LIMITS.sampledEdges) }),
  updates: strictKeys({
    updates: z.array(z.unknown()).min(1).max(LIMITS.updates, `expected at most ${LIMITS.updates} updates`),
  }),
};

export type CallName = keyof typeof REQUESTS;
export type Request<Name extends CallName> = z.output<(typeof REQUESTS)[Name]>;

/** What a scene asks of one source. */
export interface RecallRequest extends Request<"recall">, Pick<Request<"recommend">, "context"> {
  given?: Given;
  outside?: ItemConditions["outside"];
  /** For a second request: of the items that `seen` kept out of the first, or of further ones for `diversity`. */
  round?: "resting" | "further";
}

export const CALLS = Object.keys(REQUESTS) as CallName[];
