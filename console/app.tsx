import type { FunctionComponent, VNode } from "preact";
import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import { ApiError, hasToken, setToken } from "./api.js";
import { AudiencesPage } from "./pages/audiences/page.js";
import { DebugPage } from "./pages/debug/page.js";
import { ExperimentsPage } from "./pages/experiments/page.js";
import { FeaturesPage } from "./pages/features/page.js";
import { GraphPage } from "./pages/graph/page.js";
import { JobsPage } from "./pages/jobs/page.js";
import { LoadPage } from "./pages/load/page.js";
import { ModelsPage } from "./pages/models/page.js";
import { ScenesPage } from "./pages/scenes/page.js";
import { DeadEnd, NoSuchPage, Notice, Page } from "./parts/layout.js";
import { Loaded, useCall } from "./parts/load.js";
import { href, type PageProps, useRoute } from "./route.js";
import { SignIn, StatusContext } from "./session.js";

const PAGES = new Map<string, FunctionComponent<PageProps>>([
  ["graph", GraphPage],
  ["load", LoadPage],
  ["audiences", AudiencesPage],
  ["jobs", JobsPage],
  ["features", FeaturesPage],
  ["models", ModelsPage],
  ["scenes", ScenesPage],
  ["debug", DebugPage],
  ["experiments", ExperimentsPage],
]);
const MENU = ["Graph", "Audiences", "Jobs", "Features", "Models", "Scenes", "Debug", "Experiments"];

function Content({ name, path }: PageProps & { name: string }): VNode {
  const [failure] = useErrorBoundary(reportError);
  const Chosen = PAGES.get(name);
  if (!failure) return Chosen ? <Chosen path={path} /> : <NoSuchPage />;
  return <DeadEnd title="This page failed" reason={String(failure)} />;
}

/** `onToken` starts it afresh, so that nothing that one token read is shown under another. */
function Frame({ onToken }: { onToken(): void }): VNode {
  const [name = "graph", ...path] = useRoute();
  const status = useCall("server/status", {}, 3000);
  const [main, shown] = [useRef<HTMLElement>(null), useRef(name)];
  useEffect(() => {
    if (shown.current === name) return;
    shown.current = name;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [name]);
  const signOut = (): void => {
    setToken(undefined);
    onToken();
  };
  const { error } = status;
  const isRefused =
    error instanceof ApiError && (error.code === "unauthenticated" || (error.code === "forbidden" && hasToken()));
  const refusal = isRefused ? error : undefined;
  const section = name === "load" ? "graph" : name;
  return (
    <div class="frame">
      <header class="stack side">
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <span class="brand">
          <img src="icon.svg" alt="" width="26" height="26" />
          Graphkin
        </span>
        <nav class="stack" aria-label="Pages">
          {MENU.map((label) => (
            <a
              key={label}
              href={href(label.toLowerCase())}
              aria-current={label.toLowerCase() === section ? "page" : undefined}
            >
              {label}
            </a>
          ))}
        </nav>
        <div class="row session">
          {status.data?.role === "read" && <span class="badge">Read only</span>}
          <a href="docs">API</a>
          {status.data && hasToken() && (
            <button type="button" class="link" onClick={signOut}>
              Sign out
            </button>
          )}
        </div>
      </header>
      <main class="stack" ref={main} tabIndex={-1}>
        {refusal ? (
          <SignIn onToken={onToken} refusal={refusal} />
        ) : status.data ? (
          <StatusContext.Provider value={status.data}>
            {!status.data.store_up && <Notice tone="warn">The graph store is out of reach.</Notice>}
            <Content key={name} name={name} path={path} />
          </StatusContext.Provider>
        ) : (
          <Page title="Graphkin">
            <Loaded of={status}>{() => null}</Loaded>
          </Page>
        )}
      </main>
    </div>
  );
}

export function App(): VNode {
  const [turn, setTurn] = useState(0);
  return <Frame key={turn} onToken={() => setTurn(turn + 1)} />;
}
