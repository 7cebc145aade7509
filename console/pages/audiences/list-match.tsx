/** What the graph has of an uploaded list, shown before anything is done with it. */
import type { VNode } from "preact";
import { call, download, type ReplyOf, type RequestOf } from "../../api.js";
import { count } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { Notice, type Tone } from "../../parts/layout.js";
import { type Load, Loaded, useLoad } from "../../parts/load.js";

export type ListRequest = RequestOf<"audiences/match">;
export type Matched = ReplyOf<"audiences/match">;

/** With fewer, none can be held back to judge the model by. */
export const FEW_SEEDS = 20;

export const useMatch = (request: ListRequest | undefined): Load<Matched | null> =>
  useLoad(async () => (request ? call("audiences/match", request) : null), [JSON.stringify(request)]);

function judged({ given, matched, notices }: Matched, isSeeds: boolean): [Tone, string?] {
  if (matched === 0)
    return ["bad", "Check that the list holds ids, email addresses or phone numbers as the graph has them."];
  if (isSeeds && matched < FEW_SEEDS)
    return ["warn", `With fewer than ${FEW_SEEDS}, the audience's quality cannot be measured.`];
  return [matched < given / 2 || notices.length > 0 ? "warn" : "good"];
}

export function ListMatch({ request, of }: { request: ListRequest; of: Load<Matched | null> }): VNode {
  const saving = useAction();
  const show = (found: Matched): VNode => {
    const { given, matched, blank, unknown, columns, notices } = found;
    const [tone, advice] = judged(found, request.seeds !== undefined);
    const missing = given - matched - blank;
    const sentences = [
      unknown.length > 0
        ? `Not found: ${unknown.join(", ")}${missing > unknown.length ? ` and ${count(missing - unknown.length)} more` : ""}.`
        : missing > 0 && `Not found: ${count(missing)}.`,
      blank > 0 && `Blank: ${count(blank)}.`,
      columns.length > 0 && `Read by ${columns.join(", ")}.`,
      ...notices,
      advice,
    ];
    return (
      <Notice tone={tone}>
        <span>
          <strong>
            {count(matched)} of {count(given)} matched.
          </strong>{" "}
          {sentences.filter(Boolean).join(" ")}
        </span>
        {matched < given && (
          <Button small busy={saving.isBusy} onClick={() => saving.run(() => download("audiences/unmatched", request))}>
            Download the unmatched rows
          </Button>
        )}
      </Notice>
    );
  };
  return (
    <>
      <Loaded of={of}>{(found) => found && show(found)}</Loaded>
      <Failure of={saving} />
    </>
  );
}
