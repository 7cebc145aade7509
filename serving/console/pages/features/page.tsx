import type { VNode } from "preact";
import { Page } from "../../parts/layout.js";
import type { PageProps } from "../../route.js";

export function FeaturesPage(_: PageProps): VNode {
  return <Page title="Features" />;
}
