/**
 * `npm run bench:scale`: large synthetic graphs within a memory budget. Sections: load, lookalike, later, serve, hosts,
 * recall-training, recall-quality, recall-lists, workers-load, workers-lookalike, workers-recall, workers-lists.
 * `--sizes=hundredth,tenth` chooses among the sizes of scale/graph.ts, and `--reload` loads stores that are there again.
 */

import { Figures, wanted } from "./figures.js";
import { benchHosts } from "./hosts/cuts.js";
import { SIZES } from "./scale/graph.js";
import { atEachSize, loaded } from "./scale/load.js";
import { benchLaterLookalike, benchLookalike } from "./scale/lookalike.js";
import { RECALL_SECTIONS } from "./scale/recall.js";
import { benchServe } from "./scale/serve.js";
import { benchTwoWorkers, SHARED_JOBS } from "./scale/workers.js";

const named = process.argv.find((word) => word.startsWith("--sizes="))?.split(/[=,]/) ?? ["tenth", "full", "wide"];
const sizes = Object.entries(SIZES).flatMap(([name, size]) => (named.includes(name) ? [size] : []));
const figures = new Figures();

if (wanted("load")) await atEachSize(figures, "load", sizes, (size) => loaded(size, process.argv.includes("--reload")));
// The wide graph has too few events for each user to say anything of recall.
const logs = sizes.filter((size) => size !== SIZES.wide);
for (const [name, section] of Object.entries(RECALL_SECTIONS)) if (wanted(name)) await section(figures, logs);
if (wanted("lookalike")) await benchLookalike(figures, sizes);
if (wanted("later")) await benchLaterLookalike(figures, sizes[0]);
if (wanted("serve")) await benchServe(figures, sizes[sizes.length - 1]);
for (const [job, run] of Object.entries(SHARED_JOBS))
  if (wanted(`workers-${job}`)) await benchTwoWorkers(figures, job, sizes[0], run);
if (wanted("hosts")) await benchHosts(figures);
figures.print();
