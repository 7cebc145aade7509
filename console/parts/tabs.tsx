import type { ComponentChildren, VNode } from "preact";
import { useId } from "preact/hooks";

interface TabsProps<T> {
  label: string;
  tabs: readonly T[];
  /** What each tab shows, if not its own name. */
  titles?: readonly string[];
  value: T;
  onChange(tab: NoInfer<T>): void;
  /** The chosen tab's content. */
  children: ComponentChildren;
}

export function Tabs<T extends string>({ label, tabs, titles = tabs, value, onChange, children }: TabsProps<T>): VNode {
  const [id, chosen] = [useId(), tabs.indexOf(value)];
  const move = (event: KeyboardEvent): void => {
    const to = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const at = (to + tabs.length) % tabs.length;
    onChange(tabs[at]);
    document.getElementById(`${id}-${at}`)?.focus();
  };
  return (
    <div class="stack">
      <div class="tabs" role="tablist" aria-label={label} onKeyDown={move}>
        {tabs.map((tab, at) => (
          <button
            key={tab}
            id={`${id}-${at}`}
            type="button"
            role="tab"
            aria-selected={at === chosen}
            aria-controls={id}
            tabIndex={at === chosen ? 0 : -1}
            onClick={() => onChange(tab)}
          >
            {titles[at]}
          </button>
        ))}
      </div>
      <div id={id} class="stack" role="tabpanel" aria-labelledby={`${id}-${chosen}`}>
        {children}
      </div>
    </div>
  );
}
