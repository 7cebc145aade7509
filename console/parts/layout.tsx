import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";

export type Tone = "good" | "warn" | "bad" | "info";

interface Titled {
  title: string;
  /** A sentence under the title. */
  lead?: ComponentChildren;
  /** Buttons and links beside the title. */
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({
  title,
  lead,
  actions,
  back,
  children,
}: Titled & { back?: { label: string; href: string } }): VNode {
  useEffect(() => {
    document.title = `${title} · Graphkin`;
  }, [title]);
  return (
    <div class="stack">
      <div class="heading">
        <div>
          {back && (
            <a class="back" href={back.href}>
              <span aria-hidden="true">← </span>
              {back.label}
            </a>
          )}
          <h1>{title}</h1>
          {lead && <p class="muted">{lead}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

export function Card({ title, lead, actions, children }: Partial<Titled>): VNode {
  return (
    <section class="card stack">
      {title && (
        <div class="heading">
          <div>
            <h2>{title}</h2>
            {lead && <p class="muted">{lead}</p>}
          </div>
          {actions && <div class="row">{actions}</div>}
        </div>
      )}
      {children}
    </section>
  );
}

/** Stands where there is nothing yet, and says what to do about it. */
export function Empty({ title, children }: Pick<Titled, "title" | "children">): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Notice({ tone = "info", children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export const Notices = ({ tone, texts }: { tone: Tone; texts: string[] }): VNode => (
  <>
    {texts.map((text) => (
      <Notice key={text} tone={tone}>
        {text}
      </Notice>
    ))}
  </>
);

export function Badge({ tone, children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone ?? ""}`}>{children}</span>;
}

export function Stats({
  items,
}: {
  items: { label: string; value: ComponentChildren; note?: ComponentChildren }[];
}): VNode {
  return (
    <dl class="stats">
      {items.map(({ label, value, note }) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd class="value">{value}</dd>
          {note && <dd class="muted">{note}</dd>}
        </div>
      ))}
    </dl>
  );
}

/** Names beside their values. */
export function Facts({ items }: { items: [name: string, value: ComponentChildren][] }): VNode {
  return (
    <dl class="facts">
      {items.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** `value` is a share. Without one, it shows only that work goes on. */
export function Progress({ label, value }: { label: string; value?: number }): VNode {
  return (
    <div class="progress">
      <span>{label}</span>
      <span class="muted">{value !== undefined && `${Math.floor(100 * value)}%`}</span>
      {value === undefined ? (
        <progress key="unknown" aria-label={label} />
      ) : (
        <progress aria-label={label} value={value} />
      )}
    </div>
  );
}

export function DeadEnd({ title, reason }: { title: string; reason: string }): VNode {
  return (
    <Page title={title}>
      <Empty title={reason}>
        <a href="./">Start again</a>
      </Empty>
    </Page>
  );
}

export const NoSuchPage = (): VNode => <DeadEnd title="No such page" reason="The address names no page." />;
