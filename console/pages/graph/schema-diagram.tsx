import type { VNode } from "preact";
import type { EdgeType, Schema } from "../../../core/schema.js";
import { Figure, seriesColor } from "../../charts/figure.js";
import { compact, shortened } from "../../format.js";

type Point = { x: number; y: number };

const BOX = { width: 92, height: 44 };
/** The room that each loop takes above or below its box. */
const LOOP = 26;
const [MAX_IN_RING, ROW] = [6, 96];

export const colorOfType = ({ nodes }: Schema, type: string): string =>
  seriesColor(nodes.findIndex(({ name }) => name === type));

export function TypeName({ schema, type }: { schema: Schema; type: string }): VNode {
  return (
    <span class="unbroken graph-type">
      <i class="swatch" style={{ background: colorOfType(schema, type) }} />
      {type}
    </span>
  );
}

/** Depth first from the type with the most links, so that linked types stand side by side and few edges cross. */
function ringOrder({ nodes, edges }: Schema): string[] {
  const order = new Set<string>();
  const visit = (type: string): void => {
    if (order.has(type)) return;
    order.add(type);
    for (const { from, to } of edges) if (from === type || to === type) visit(from === type ? to : from);
  };
  const links = (type: string): number => edges.filter(({ from, to }) => from === type || to === type).length;
  for (const { name } of nodes.toSorted((a, b) => links(b.name) - links(a.name))) visit(name);
  return [...order];
}

/** Each type's place: x from -1 to 1, and y in pixels from the top one. A few make a ring; more stand either side of the first. */
function placesOf(count: number): Point[] {
  const rows = Math.ceil((count - 1) / 2);
  return Array.from({ length: count }, (_, at) => {
    const angle = (2 * Math.PI * at) / count;
    if (count <= MAX_IN_RING) return { x: Math.sin(angle), y: Math.max(100, 22 * count) * (1 - Math.cos(angle)) };
    if (at === 0) return { x: 0, y: (ROW * (rows - 1)) / 2 };
    return at <= rows ? { x: 1, y: ROW * (at - 1) } : { x: -1, y: ROW * (count - 1 - at) };
  });
}

/** Where the line from a box's centre towards a point leaves the box. */
function rim(centre: Point, towards: Point): Point {
  const [dx, dy] = [towards.x - centre.x, towards.y - centre.y];
  const share = Math.min((BOX.width / 2 + 3) / Math.abs(dx), (BOX.height / 2 + 3) / Math.abs(dy));
  return { x: centre.x + share * dx, y: centre.y + share * dy };
}

/** The path of the `nth` of `count` edges between two boxes, and the place of its label. */
function curve(edge: EdgeType, from: Point, to: Point, nth: number, count: number, middle: number): [string, Point] {
  if (edge.from === edge.to) {
    const side = from.y > middle + 1 ? 1 : -1;
    const [base, reach, half] = [
      from.y + side * (BOX.height / 2 + 2),
      side * LOOP * (nth + 1),
      Math.min(40, 14 + 12 * nth),
    ];
    const top = base + (4 / 3) * reach;
    const path = `M${from.x - half} ${base}C${from.x - 2.4 * half} ${top} ${from.x + 2.4 * half} ${top} ${from.x + half} ${base}`;
    return [path, { x: from.x, y: base + reach + side * 8 }];
  }
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const lane = (nth - (count - 1) / 2) * (edge.from < edge.to ? 1 : -1);
  const bend = (64 * lane) / Math.hypot(dx, dy);
  const control = { x: from.x + dx / 2 - bend * dy, y: from.y + dy / 2 + bend * dx };
  const [start, end] = [rim(from, control), rim(to, control)];
  // Labels are staggered along their edges, to keep clear of each other.
  const t = 0.5 + (0.5 * lane) / count;
  const along = (axis: keyof Point): number =>
    (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * control[axis] + t ** 2 * end[axis];
  return [`M${start.x} ${start.y}Q${control.x} ${control.y} ${end.x} ${end.y}`, { x: along("x"), y: along("y") }];
}

export function SchemaDiagram({ schema, counts }: { schema: Schema; counts: Record<string, number> }): VNode {
  const order = ringOrder(schema);
  const alongside = ({ from, to }: EdgeType): EdgeType[] =>
    schema.edges.filter((each) => [each.from, each.to].sort().join() === [from, to].sort().join());
  const loops = Math.max(0, ...schema.edges.map((edge) => (edge.from === edge.to ? alongside(edge).length : 0)));
  const margin = BOX.height / 2 + 4 + (loops && LOOP * loops + 16);
  const places = placesOf(order.length);
  const lowest = Math.max(...places.map(({ y }) => y));
  const hasLowLoop = schema.edges.some(({ from, to }) => from === to && from !== order[0]);
  const height = margin + lowest + (hasLowLoop ? margin : BOX.height / 2 + 4);
  const told = schema.edges.map(({ name, from, to }) => `${name} links ${from} to ${to}`);
  return (
    <Figure description={[`The node types are ${order.join(", ")}`, ...told].join(". ")} height={height}>
      {(width) => {
        const placeOf = (type: string): Point => ({
          x: width / 2 + Math.min(220, (width - BOX.width) / 2 - 2) * places[order.indexOf(type)].x,
          y: margin + places[order.indexOf(type)].y,
        });
        const curves = schema.edges.map((edge) => {
          const group = alongside(edge);
          return curve(
            edge,
            placeOf(edge.from),
            placeOf(edge.to),
            group.indexOf(edge),
            group.length,
            margin + lowest / 2,
          );
        });
        return (
          <g class="graph-schema" text-anchor="middle">
            <marker id="graph-arrow" viewBox="0 0 8 8" refX={7} refY={4} markerWidth={6} markerHeight={6} orient="auto">
              <path d="M0 0 8 4 0 8z" />
            </marker>
            {schema.edges.map(({ name, undirected }, at) => (
              <path
                key={name}
                class="edge"
                d={curves[at][0]}
                marker-end={undirected ? undefined : "url(#graph-arrow)"}
              />
            ))}
            {order.map((type) => (
              <g
                key={type}
                transform={`translate(${placeOf(type).x} ${placeOf(type).y})`}
                style={{ color: colorOfType(schema, type) }}
              >
                <rect x={-BOX.width / 2} y={-BOX.height / 2} {...BOX} rx={10} />
                <text class="type" y={-3}>
                  {shortened(type, 10)}
                </text>
                <text y={13}>{compact(counts[type])}</text>
              </g>
            ))}
            {schema.edges.map(({ name }, at) => (
              <text key={name} class="name" {...curves[at][1]} dy="0.32em">
                {shortened(name, 16)}
              </text>
            ))}
          </g>
        );
      }}
    </Figure>
  );
}
