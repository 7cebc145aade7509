import type { VNode } from "preact";
import { Page } from "../../parts/layout.js";
import type { PageProps } from "../../route.js";

export function JobsPage(_: PageProps): VNode {
  return <Page title="Jobs" />;
}
