/**
 * `npm run bench:scale`: large synthetic graphs within a memory budget. Sections: recall-training, recall-quality, recall-lists, load.
 * `--sizes=hundredth,tenth` chooses among the sizes of scale/graph.ts, and `--reload` loads stores that are there again.
 */
import { Figures, wanted } from "./figures.js";
import { SIZES } from "./scale/graph.js";
import { atEachSize, loaded } from "./scale/load.js";
import { RECALL_SECTIONS } from "./scale/recall.js";

const named = process.argv.find((word) => word.startsWith("--sizes="))?.split(/[=,]/) ?? ["tenth", "full", "wide"];
const sizes = Object.entries(SIZES).flatMap(([name, size]) => (named.includes(name) ? [size] : []));
const figures = new Figures();

if (wanted("load")) await atEachSize(figures, "load", sizes, (size) => loaded(size, process.argv.includes("--reload")));
// The wide graph has too few events for each user to say anything of recall.
const logs = sizes.filter((size) => size !== SIZES.wide);
for (const [name, section] of Object.entries(RECALL_SECTIONS)) if (wanted(name)) await section(figures, logs);
figures.print();
