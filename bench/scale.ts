/**
 * `npm run bench:scale`: large synthetic graphs within a memory budget. Sections: load.
 * `--sizes=hundredth,tenth` chooses among the sizes of scale/graph.ts, and `--reload` loads stores that are there again.
 */
import { Figures, wanted } from "./figures.js";
import { SIZES } from "./scale/graph.js";
import { atEachSize, loaded } from "./scale/load.js";

const named = process.argv.find((word) => word.startsWith("--sizes="))?.split(/[=,]/) ?? ["tenth", "full", "wide"];
const sizes = Object.entries(SIZES).flatMap(([name, size]) => (named.includes(name) ? [size] : []));
const figures = new Figures();

if (wanted("load")) await atEachSize(figures, "load", sizes, (size) => loaded(size, process.argv.includes("--reload")));
figures.print();
