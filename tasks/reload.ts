/** Replaces a store's graph without breaking the models that answer from it. */
import type { AbstractGraph } from "graphology-types";
import { option } from "../core/controls.js";
import { badInput, type GraphkinError, hasCode } from "../core/errors.js";
import type { FeatureRecipe, Schema } from "../core/schema.js";
import { changesOf, type Derivation } from "../graph-store/generations/derived.js";
import * as maintenance from "../graph-store/generations/maintenance.js";
import type { Replaced, ReplaceOptions } from "../graph-store/generations/replace.js";
import { edgePart, type GraphPart, partsOf, weightsPart } from "../graph-store/graph-parts.js";
import type { GraphFile } from "../loaders/graph/graph-file.js";
import * as graphology from "../loaders/graph/graphology.js";
import * as loader from "../loaders/graph/load.js";
import { splitReference } from "../training/registry/names.js";
import { Registry } from "../training/registry/registry.js";
import { readSaved } from "../training/registry/saved-format.js";

interface WithModels {
  /** The registry whose live models must go on answering. */
  models?: string;
}

export type LoadOptions = Omit<loader.LoadOptions, "prepare"> & WithModels;
export type GraphologyOptions = Omit<graphology.GraphologyOptions, "prepare"> & WithModels;

const LIST = new Intl.ListFormat("en-GB");

/** For each part of the graph, the versions that read it: those that are live, and those that a scene pins. */
function readersOf(models: string | undefined, schema: Schema): Promise<Map<string, string[]>> {
  return Registry.use(models, async (registry) => {
    const live = (await registry.list()).flatMap(({ name, live }) => (live === undefined ? [] : `${name}@${live}`));
    const used = (await registry.uses.read()).uses.map(({ model }) => splitReference(model));
    const pinned = used.flatMap(({ name, version }) => (version === undefined ? [] : `${name}@${version}`));
    const readers = new Map<string, string[]>();
    for (const reference of new Set([...live, ...pinned])) {
      try {
        const loaded = await registry.load(reference);
        const task = (await import("./tasks.js")).taskNamed(loaded.task);
        // An update can give an edge type weights, which a model from before has done without.
        const trainedOn = partsOf(loaded.schema);
        for (const part of new Set(task.reads?.(readSaved(task.format, loaded), schema)))
          if (trainedOn.has(part)) readers.set(part, [...(readers.get(part) ?? []), reference]);
      } catch (error) {
        // It is damaged, or of another graph, and so does not answer now either.
        if (!hasCode(error, "incompatible", "bad-input", "not-found")) throw error;
      }
    }
    return readers;
  });
}

const inputsOf = ({ edges, weights }: FeatureRecipe): string[] => [...edges.map(edgePart), ...weights.map(weightsPart)];

function refusal(dropped: string[], readers: Map<string, string[]>, parts: Map<string, GraphPart>): GraphkinError {
  const lines = dropped.map((part) => `the ${part}, read by ${LIST.format(readers.get(part) ?? [])}`);
  const isUnrecorded = dropped.some((part) => parts.get(part)?.isDerived && !parts.get(part)?.recipe);
  const unrecorded =
    " The store does not say how a saved feature was computed: save it once more with `graphkin features`.";
  return badInput(
    `The new graph drops or changes ${lines.join("; ")}.`,
    `Nothing was changed.${isUnrecorded ? unrecorded : ""} Keep that in the graph, train those models without it, or use ${option("force", "Replace it even if data is lost")}.`,
  );
}

/** Computes the saved features that models read again on the new graph, and refuses one that lacks anything else that they read. */
function keepingModels<Options extends ReplaceOptions & WithModels & Pick<LoadOptions, "only">>(
  options: Options,
): Options {
  const { models, force, dryRun, only = [], progress } = options;
  const computed = new Set<string>();
  let readers: Map<string, string[]> | undefined;
  const prepare: ReplaceOptions["prepare"] = async (draft, live) => {
    const before = partsOf(live.schema);
    const after = partsOf(draft.schema);
    const isLost = (part: string): boolean => before.has(part) && after.get(part)?.form !== before.get(part)?.form;
    const recipeOf = (part: string): FeatureRecipe | undefined => before.get(part)?.recipe;
    const isStale = (part: string): boolean =>
      !computed.has(part) && after.get(part)?.recipe?.edges.some((edge) => only.includes(edge)) === true;
    const isDue = (part: string): boolean => isLost(part) || isStale(part);
    const canCompute = (part: string): boolean => {
      const recipe = recipeOf(part);
      const isTaken = isLost(part) && after.has(part);
      return recipe !== undefined && !isTaken && inputsOf(recipe).every((input) => !isLost(input) || canCompute(input));
    };
    if (![...before.keys()].some(isDue)) return undefined;
    const isFirst = readers === undefined;
    readers ??= await readersOf(models, live.schema);
    const due = [...readers.keys()].filter(isDue);
    const dropped = due.filter((part) => !canCompute(part));
    if (isFirst && dropped.length > 0) {
      const error = refusal(dropped, readers, before);
      if (!force && !dryRun) throw error;
      progress?.notice(error.problem);
    }
    if (dryRun) return undefined;
    // A feature that was computed from saved weights waits for the next turn, when those are in the graph.
    const waitsFor = (part: string): string[] => inputsOf(recipeOf(part) as FeatureRecipe).filter(isDue);
    const ready = new Set(
      due.filter(canCompute).flatMap((part) => (waitsFor(part).length > 0 ? waitsFor(part) : part)),
    );
    const derivations: Derivation[] = [];
    for (const part of ready) {
      const { recompute } = await import("./features/recompute.js");
      derivations.push(await recompute(draft, live, recipeOf(part) as FeatureRecipe, progress));
      computed.add(part);
      progress?.notice(`The saved ${part} was computed again, since live models need it.`);
    }
    return derivations.length > 0 ? changesOf(draft, derivations) : undefined;
  };
  return { ...options, prepare };
}

/**
 * Replaces the graph in a store with the one that a graph.yaml, or a backup, describes. Given the content rather than
 * a path, its files are relative to the working directory.
 */
export const loadGraph = (description: string | GraphFile, options: LoadOptions = {}): Promise<loader.LoadResult> =>
  loader.loadGraph(description, keepingModels(options));

/** Replaces the graph in a store with a graphology graph. */
export const loadGraphology = (source: AbstractGraph, options: GraphologyOptions = {}): Promise<loader.LoadResult> =>
  graphology.loadGraphology(source, keepingModels(options));

/** Returns to the graph that the last load replaced, with the updates that have come since. */
export const rollBack = (
  address: string | undefined,
  options: Omit<ReplaceOptions, "prepare"> & WithModels = {},
): Promise<Replaced> => maintenance.rollBack(address, keepingModels(options));
