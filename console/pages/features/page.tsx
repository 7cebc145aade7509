import "./features.css";
import type { VNode } from "preact";
import type { CatalogueColumn } from "../../../platform/inspect/catalogue.js";
import type { ReplyOf } from "../../api.js";
import { count, dateTime } from "../../format.js";
import { Button } from "../../parts/action.js";
import { SelectField, TextField } from "../../parts/fields.js";
import { Empty, Notice, Page, Stats } from "../../parts/layout.js";
import { Called, useCall } from "../../parts/load.js";
import { href, type PageProps, useAddress, useAddressNumber, useNavigate } from "../../route.js";
import { useStatus } from "../../session.js";
import { ColumnCard } from "./column-card.js";

const AT_ONCE = 24;
const SEARCH_FROM = 12;
/** Only for a ranker: its counts cost nothing to read, while a graph model's are a pass over the store's sample. */
const REFRESH = 5000;

function Columns({ columns }: { columns: CatalogueColumn[] }): VNode {
  const [search, setSearch] = useAddress("find");
  const [most, setMost] = useAddressNumber("columns", AT_ONCE);
  const found = columns.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  return (
    <>
      {columns.length >= SEARCH_FROM && (
        <div class="narrow">
          <TextField label="Find by name" value={search} onChange={setSearch} />
        </div>
      )}
      {found.length === 0 && <p class="muted">No name has that in it.</p>}
      <div class="columns feature-cards">
        {found.slice(0, most).map((column) => (
          <ColumnCard key={`${column.kind} ${column.name}`} column={column} />
        ))}
      </div>
      {found.length > most && (
        <div class="row">
          <Button onClick={() => setMost(most + AT_ONCE)}>Show more ({count(found.length - most)} left)</Button>
        </div>
      )}
    </>
  );
}

function Stored(): VNode {
  const { has_graph } = useStatus();
  return (
    <Called name="features/attributes" request={{}} key={has_graph}>
      {({ types }) =>
        types.length === 0 ? (
          <Empty
            title={has_graph ? "The graph has no attributes" : "No graph is loaded"}
            next={{ label: "Load tables", href: href("load") }}
          >
            Attributes are the columns of a node table, such as a user's age or city.
          </Empty>
        ) : (
          <>
            <Stats
              items={types.map(({ type, sampled, whole, attributes }) => ({
                label: `Attributes of ${type}`,
                value: count(attributes.length),
                note: `From ${whole ? "all" : "a sample of"} ${count(sampled)} nodes`,
              }))}
            />
            <Columns
              columns={types.flatMap(({ type, attributes }) =>
                attributes.map((each) => ({ ...each, name: `${type}.${each.name}` })),
              )}
            />
          </>
        )
      }
    </Called>
  );
}

const severityOf = ({ drift }: CatalogueColumn): number => ["moderate", "large"].indexOf(drift?.verdict ?? "") + 1;

function Comparison({ of: { model, version, task, columns, ranker } }: { of: ReplyOf<"features/model"> }): VNode {
  const [hasProfiles, served] = [columns.some(({ trained }) => trained), columns[0]?.now?.rows ?? 0];
  const judged = columns.filter(({ drift }) => drift?.psi !== undefined).length;
  const stats = [
    { label: "Version", value: <a href={href("models", model, version)}>{version}</a>, note: `A ${task} model` },
    {
      label: "Drifted columns",
      value: judged > 0 ? count(columns.filter(severityOf).length) : "–",
      note: `${count(judged)} of ${count(columns.length)} can be judged`,
    },
    ranker && {
      label: "Training samples",
      value: count(ranker.samples),
      note: hasProfiles && `${count(columns[0].trained?.rows)} are counted here`,
    },
    ranker && {
      label: "Served rows counted",
      value: hasProfiles ? count(served) : "–",
      note: ranker.since && `Since ${dateTime(ranker.since)}`,
    },
  ];
  if (columns.length === 0) return <Empty title="This model reads no attributes">It learns from edges alone.</Empty>;
  return (
    <>
      <Stats items={stats} />
      {hasProfiles ? (
        <p class="muted">
          {ranker
            ? "“Now” is about one row of each recent request, among all the candidates that were scored."
            : "“Now” is the store as it is, or a sample of its nodes where they are many."}
          {ranker?.one_worker &&
            " The server has several workers, and these are the requests of the one that answered."}{" "}
          A population stability index (PSI) over 0.1 is some drift, and over 0.25 a large one.
        </p>
      ) : (
        <Notice>
          This version was saved without the spread of its training data, so it has no drift figures. A newly trained
          one has them.
        </Notice>
      )}
      <Columns columns={columns.toSorted((a, b) => severityOf(b) - severityOf(a))} />
    </>
  );
}

export function FeaturesPage({ path: [model = ""] }: PageProps): VNode {
  const navigate = useNavigate();
  const models = useCall("models/list", {});
  const names = new Set([
    ...(models.data?.models.filter(({ live, unloaded }) => live && !unloaded).map(({ name }) => name) ?? []),
    model,
  ]);
  names.delete("");
  return (
    <Page
      title="Samples and features"
      lead="What the store holds, what each model reads, and what has changed since it was trained."
    >
      <div class="narrow">
        <SelectField
          label="Show"
          value={model}
          onChange={(name) => navigate("features", name)}
          options={[
            { value: "", label: "Stored attributes" },
            ...[...names].map((name) => ({ value: name, label: `Model ${name}` })),
          ]}
          error={models.error && "The list of models could not be read."}
        />
      </div>
      {model ? (
        <Called name="features/model" request={{ model }} every={({ ranker }) => ranker && REFRESH}>
          {(reply) => <Comparison of={reply} />}
        </Called>
      ) : (
        <Stored />
      )}
    </Page>
  );
}
