import type { VNode } from "preact";
import { Page } from "../../parts/layout.js";
import type { PageProps } from "../../route.js";

export function DebugPage(_: PageProps): VNode {
  return <Page title="Debug" />;
}
