import type { ComponentChildren, VNode } from "preact";
import { count } from "../format.js";
import { useAddressNumber } from "../route.js";
import { Button } from "./action.js";
import { Card } from "./layout.js";

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** Aligns it to the right. */
  numeric?: boolean;
  /** Keeps the title for screen readers only, as over a column of buttons. */
  hideTitle?: boolean;
}

interface Paging {
  offset: number;
  total: number;
  onOffset(offset: number): void;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  rowKey?(row: Row): string | number;
  pageSize?: number;
  /** Given when the server does the paging, and `rows` is one page. */
  paging?: Paging;
  /** On a phone, each row becomes a block, for a table too wide to scroll in comfort, as one that ends in buttons is. */
  stacks?: boolean;
  /** Shown instead of a table with no rows. */
  empty?: string;
}

function Pager({ label, size, offset, total, onOffset }: Paging & { label: string; size: number }): VNode {
  const step = (text: string, to: number): VNode => (
    <Button small busy={to < 0 || to >= total} label={`${text} page of ${label}`} onClick={() => onOffset(to)}>
      {text}
    </Button>
  );
  return (
    <div class="row end">
      <span class="muted" aria-live="polite">
        {count(offset + 1)}–{count(Math.min(total, offset + size))} of {count(total)}
      </span>
      {step("Previous", offset - size)}
      {step("Next", offset + size)}
    </div>
  );
}

/** A long word, such as a name that a user chose, breaks before it pushes the figures out of sight. */
function Cell<Row>({ column: { title, numeric, hideTitle, cell }, row }: { column: Column<Row>; row: Row }): VNode {
  const content = cell(row);
  const isLong = typeof content === "string" && /\S{20}/.test(content);
  return (
    <td data-title={hideTitle ? undefined : title} class={numeric ? "numeric" : isLong ? "long" : undefined}>
      {content}
    </td>
  );
}

export function Table<Row>({
  label,
  columns,
  rows,
  rowKey,
  pageSize = 25,
  paging,
  stacks = columns.at(-1)?.hideTitle,
  empty,
}: TableProps<Row>): VNode {
  const [wanted, onOffset] = useAddressNumber(`${label} from`);
  const lastPage = Math.max(0, Math.ceil(rows.length / pageSize) - 1) * pageSize;
  const pages = paging ?? { offset: Math.min(wanted, lastPage), total: rows.length, onOffset };
  if (pages.total === 0 && empty) return <p class="muted">{empty}</p>;
  return (
    <div class="stack tight">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be in the keyboard's reach */}
      <section class="scroll" aria-label={label} tabIndex={0}>
        <table aria-label={label} class={stacks ? "stacks" : undefined}>
          <thead>
            <tr>
              {columns.map(({ title, numeric, hideTitle }) => (
                <th key={title} scope="col" class={numeric ? "numeric" : undefined}>
                  <span class={hideTitle ? "unseen" : undefined}>{title}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {(paging ? rows : rows.slice(pages.offset, pages.offset + pageSize)).map((row, at) => (
              <tr key={rowKey?.(row) ?? at}>
                {columns.map((column) => (
                  <Cell key={column.title} {...{ column, row }} />
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </section>
      {pages.total > pageSize && <Pager {...pages} label={label} size={pageSize} />}
    </div>
  );
}

/** A page's list of named things. Its children stand in for it while there are none. */
export function Listing<Row extends { name: string }>(props: TableProps<Row> & { children: VNode }): VNode {
  const { children, ...table } = props;
  if (table.rows.length === 0) return children;
  return (
    <Card>
      <Table {...table} rowKey={({ name }) => name} />
    </Card>
  );
}
