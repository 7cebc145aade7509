/**
 * The settings that a request may give each task, and how a form asks for them. What is not listed is refused, so a
 * setting that names a path, a module or a server stays out of reach without anyone having to remember it.
 */

import { TIME_FORMATS } from "../../core/time.js";
import { AGGREGATORS } from "../../gnn/layers/sage.js";
import { NETWORKS } from "../../gnn/network.js";
import { OBJECTIVE_NAMES } from "../../tasks/classify/objectives.js";
import { LOOKALIKE_MODELS } from "../../tasks/lookalike/options.js";
import { OBJECTIVES, RANK_MODELS } from "../../tasks/rank/options.js";
import { CHANNELS } from "../../tasks/recall/options.js";

export interface Field {
  /** As job.yaml spells it. */
  key: string;
  label: string;
  /** A `table` or a `list` (of ids) is the id of an upload. `node` and `edge` name types of the graph. */
  kind: "table" | "list" | "choice" | "node" | "edge" | "text" | "names" | "number" | "numbers" | "flag";
  choices?: readonly string[];
  hint?: string;
  need?: "required" | "usual";
}

export interface TaskForm {
  task: string;
  purpose: string;
  fields: Field[];
}

const field = (key: string, label: string, kind: Field["kind"], more: Partial<Field> = {}): Field => ({
  key,
  label,
  kind,
  ...more,
});
const choice = (key: string, label: string, choices: readonly string[], need?: Field["need"]): Field =>
  field(key, label, "choice", { choices, need });

const SEED = field("seed", "Random seed", "number");
const TRAINER = [
  field("rounds", "Most rounds", "number"),
  field("patience", "Patience", "number", { hint: "Rounds without a gain, after which it stops." }),
  field("batch", "Batch size", "number"),
  field("rate", "Learning rate", "number"),
  field("weight_decay", "Weight decay", "number"),
];
const EDGES = field("edges", "Edge types", "names", { hint: "By default, all that apply." });
const NETWORK = [
  EDGES,
  field("weighted", "Draw neighbours by weight", "flag"),
  field("sample_where", "Filter on neighbours", "text"),
  field("fanout", "Fan-out", "numbers", { hint: "Neighbours at each hop, such as 25, 10." }),
  field("hidden", "Width", "number"),
  field("heads", "Attention heads", "number"),
  choice("aggregator", "Aggregator", AGGREGATORS),
  ...TRAINER,
  SEED,
];
const ON_GRAPH = [field("node", "Node type", "node"), ...NETWORK];

export const LOOKALIKE_FIELDS = [
  field("seeds", "Seeds", "list", { need: "required" }),
  choice("model", "Model", LOOKALIKE_MODELS, "usual"),
  field("where", "Filter", "text", { need: "usual", hint: 'Such as age >= 18 && city == "Oslo".' }),
  field("exclude", "People to keep out", "list", { need: "usual" }),
  field("holdout", "Control group", "text", { hint: "Such as 10%." }),
  field("negatives", "Known negatives", "list"),
  field("value", "Value column", "text", { hint: "Valuable seeds count for more." }),
  field("match", "Match by key", "text", { hint: "Such as email, to find the seeds by nothing else." }),
  field("country", "Country", "text", { hint: "Such as US, for phone numbers without a country code." }),
  field("allow_unmatched", "Accept lists that match nobody", "flag"),
  ...ON_GRAPH,
];

const RECALL_FIELDS = [
  field("target", "Edge from users to items", "edge", { need: "required" }),
  field("eligible", "Filter on items", "text", { need: "usual", hint: 'Such as status == "live".' }),
  field("negative", "Edges whose items are never returned", "names", { hint: "Such as dislike." }),
  field("before", "Train as of", "text", { hint: "A past time, such as 2026-01-05." }),
  field("channels", "Channels", "names", { hint: `Among ${CHANNELS.join(", ")}.` }),
  EDGES,
  field("repeat", "Recommend items that a user already has", "flag"),
  choice("loss", "Loss", ["softmax", "binary"]),
  field("hidden", "Width", "number"),
  ...TRAINER,
  SEED,
];

export const TASK_FORMS: TaskForm[] = [
  { task: "lookalike", purpose: "Score users by how like some seed users they are.", fields: LOOKALIKE_FIELDS },
  {
    task: "classify",
    purpose: "Give every node a class, several classes or a number, from the labels of some.",
    fields: [
      field("labels", "Labels", "table", { need: "required", hint: "With the columns id and label." }),
      choice("model", "Model", NETWORKS, "usual"),
      choice("objective", "Objective", OBJECTIVE_NAMES, "usual"),
      field("valid", "Held-back labels", "table"),
      field("missing", "Missing values", "names"),
      choice("decimal", "Decimal mark", [".", ","]),
      ...ON_GRAPH,
    ],
  },
  {
    task: "recall",
    purpose: "Find candidate items for each user.",
    fields: RECALL_FIELDS,
  },
  {
    task: "rank",
    purpose: "Predict clicks, or any other label, for the rows of a table.",
    fields: [
      field("samples", "Samples", "table", { need: "required" }),
      field("label", "Label columns", "names", { need: "usual", hint: "By default, label." }),
      choice("model", "Model", RANK_MODELS, "usual"),
      field("valid", "Held-back samples", "table"),
      choice("objective", "Objective", OBJECTIVES),
      field("features", "Feature columns", "names", { hint: "By default, all the others." }),
      field("ignore", "Columns to ignore", "names"),
      field("user", "User column", "text"),
      field("item", "Item column", "text"),
      field("time", "Time column", "text"),
      field("weight", "Weight column", "text"),
      field("group", "Group column", "text"),
      field("user_type", "Node type of users", "node"),
      field("item_type", "Node type of items", "node"),
      field("where", "Filter on rows", "text"),
      field("missing", "Spellings of a missing value", "names"),
      choice("decimal", "Decimal mark", [".", ","]),
      choice("time_format", "Time format", TIME_FORMATS),
      field("negative_rate", "Share of negatives to keep", "number"),
      field("warm_start", "Version to go on from", "text", { hint: "Such as ctr@3." }),
      field("hidden", "Layer widths", "numbers"),
      field("embedding", "Embedding width", "number"),
      field("experts", "Experts", "number"),
      field("depth", "Tree depth", "number"),
      ...TRAINER,
      SEED,
    ],
  },
  {
    task: "link",
    purpose: "Predict which pairs of nodes will have an edge.",
    fields: [
      field("target", "Edge type to predict", "edge", { need: "required" }),
      choice("model", "Model", NETWORKS, "usual"),
      ...NETWORK,
    ],
  },
  {
    task: "feed",
    purpose: "Find items for each user and rank them, as one scene.",
    fields: [
      ...RECALL_FIELDS,
      field("impressions", "Impressions", "table", {
        need: "usual",
        hint: "What was shown: user, item, time, position, click, and any context. Without it, events are enough.",
      }),
      field("candidates", "Candidates to rank", "number"),
    ],
  },
];
