import type { VNode } from "preact";
import { Page } from "../../parts/layout.js";
import type { PageProps } from "../../route.js";

export function ModelsPage(_: PageProps): VNode {
  return <Page title="Models" />;
}
