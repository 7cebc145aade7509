import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { href } from "../route.js";

export type Tone = "good" | "warn" | "bad" | "info";

interface Titled {
  title: string;
  /** A sentence under the title. */
  lead?: ComponentChildren;
  /** Buttons and links beside the title. */
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

interface Link {
  label: string;
  href: string;
}

function Heading({ lead, actions, children }: Omit<Titled, "title">): VNode {
  return (
    <div class="row heading">
      <div>
        {children}
        {lead && <p class="muted">{lead}</p>}
      </div>
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}

export const LinkButton = ({ label, href, primary }: Link & { primary?: boolean }): VNode => (
  <a class={primary ? "button primary" : "button"} href={href}>
    {label}
  </a>
);

/** `back` is a link, or the name of a page in the menu. */
export function Page({ title, back, children, ...beside }: Titled & { back?: Link | string }): VNode {
  const link = typeof back === "string" ? { label: back, href: href(back.toLowerCase()) } : back;
  useEffect(() => {
    document.title = `${title} · Graphkin`;
  }, [title]);
  return (
    <div class="stack">
      <Heading {...beside}>
        {link && (
          <a class="back" href={link.href}>
            <span aria-hidden="true">← </span>
            {link.label}
          </a>
        )}
        <h1>{title}</h1>
      </Heading>
      {children}
    </div>
  );
}

export function Card({ title, children, ...beside }: Partial<Titled>): VNode {
  return (
    <section class="card stack">
      {title && (
        <Heading {...beside}>
          <h2>{title}</h2>
        </Heading>
      )}
      {children}
    </section>
  );
}

/** Stands where there is nothing yet, and says what to do about it. */
export function Empty({ title, next, children }: Pick<Titled, "title" | "children"> & { next?: Link }): VNode {
  return (
    <div class="card stack empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {next && <LinkButton primary {...next} />}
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

type Stat = { label: string; value: ComponentChildren; note?: ComponentChildren };

export function Stats({ items }: { items: (Stat | undefined)[] }): VNode {
  const present = items.filter((item) => item !== undefined);
  return (
    <dl class="stats">
      {present.map(({ label, value, note }) => (
        <div key={label} class="card">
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
      <Empty title={reason} next={{ label: "Start again", href: "./" }} />
    </Page>
  );
}

export const NoSuchPage = (): VNode => <DeadEnd title="No such page" reason="The address names no page." />;
