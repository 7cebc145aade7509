/** How a file is split into cells. A change here has the server read it again. */
import type { VNode } from "preact";
import type { Dialect } from "../../../loaders/tables/dialect.js";
import type { Upload } from "../../../platform/queue/uploads.js";
import { call } from "../../api.js";
import { Failure, useAction } from "../../parts/action.js";
import { SelectField } from "../../parts/fields.js";

type Labels = Record<string, string>;

/** graph.yaml may have set a value that is not among the usual ones. */
const including = (labels: Labels, current = ""): Labels => ({
  ...labels,
  [current]: labels[current] ?? JSON.stringify(current),
});

const ENCODINGS = {
  "": "UTF-8",
  "windows-1252": "Western (Windows-1252)",
  "windows-1250": "Central European (Windows-1250)",
  "windows-1251": "Cyrillic (Windows-1251)",
  "utf-16le": "UTF-16",
  gb18030: "Simplified Chinese (GB18030)",
  big5: "Traditional Chinese (Big5)",
  shift_jis: "Japanese (Shift JIS)",
  "euc-kr": "Korean (EUC-KR)",
};
const SEPARATORS = {
  "": "As the file shows",
  ",": "Comma",
  ";": "Semicolon",
  "\t": "Tab",
  "|": "Bar",
  " ": "Spaces",
  "::": "Two colons",
};

export function EncodingField({ value = "", onChange }: { value?: string; onChange(value?: string): void }): VNode {
  return (
    <SelectField
      label="Encoding"
      options={including(ENCODINGS, value)}
      value={value}
      onChange={(chosen) => onChange(chosen || undefined)}
    />
  );
}

export function LayoutFields({ upload, onRead }: { upload: Upload; onRead(upload: Upload): void }): VNode | null {
  const reading = useAction();
  const { dialect = {}, sheets } = upload.preview ?? {};
  const change = (changed: Dialect): void =>
    void reading.run(async () => {
      onRead({ ...upload, preview: await call("uploads/preview", { upload: upload.id, ...dialect, ...changed }) });
    });
  if (/\.(parquet|pq|jsonl?|ndjson)(\.gz)?$/i.test(upload.name)) return null;
  const isText = !/\.xls[xm]$/i.test(upload.name);
  return (
    <>
      <div class="fields">
        {sheets && (
          <SelectField
            label="Sheet"
            options={sheets}
            value={dialect.sheet ?? ""}
            onChange={(sheet) => change({ sheet, header: undefined })}
          />
        )}
        <SelectField
          label="First row"
          options={{ header: "Names the columns", data: "Is data" }}
          value={dialect.header === undefined || dialect.header === true ? "header" : "data"}
          onChange={(value) => change({ header: value === "header" })}
        />
        {isText && (
          <>
            <SelectField
              label="Separator"
              options={including(SEPARATORS, dialect.separator)}
              value={dialect.separator ?? ""}
              onChange={(separator) => change({ separator: separator || undefined })}
            />
            <EncodingField value={dialect.encoding} onChange={(encoding) => change({ encoding })} />
          </>
        )}
      </div>
      <Failure of={reading} />
    </>
  );
}
