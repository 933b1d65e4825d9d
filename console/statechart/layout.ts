import { Graph, layout, type Point } from '@dagrejs/dagre';
import type { Chart, ChartLabel, ChartState } from '../../inspect/chart.ts';

interface BoxSize {
  width: number;
  height: number;
}

/** `x` and `y` are the top left corner, relative to the enclosing layout. */
interface StateBox extends Point, BoxSize {
  state: ChartState;
  captions: ChartLabel[];
  childLayout: ChartLayout | undefined;
}

export interface ChartLayout extends BoxSize {
  boxes: StateBox[];
  arrows: { path: string; labels: ChartLabel[]; labelBox: Point & BoxSize }[];
}

/** Labels use a monospace font, so their width can be computed without measuring. */
export const LABEL_CHAR_WIDTH = 6.7;
const NAME_CHAR_WIDTH = 8;
export const LINE_HEIGHT = 15;
export const HEADER_HEIGHT = 32;
export const PADDING = 14;
const GAP = 10;
const GRID_COLUMNS = 3;
/** The minimum width of a state per attached arrow, so arrowheads do not overlap. */
const PORT_WIDTH = 28;

const getLabelWidth = (labels: ChartLabel[]) =>
  Math.max(0, ...labels.map(({ text }) => text.length * LABEL_CHAR_WIDTH));

function toBox(chart: Chart, state: ChartState): StateBox {
  const childLayout = chart.states.some(({ parent }) => parent === state.id)
    ? layOutChart(chart, state.id)
    : undefined;
  const captions = state.entered_on.map((label) => ({ ...label, text: `on ${label.text}` }));
  const notes = new Set(state.invokes.map((name) => `invoke ${name}`));
  if (state.type === 'history' || state.type === 'parallel') notes.add(state.type);
  for (const text of notes) captions.push({ text, transitions: [] });
  const nameWidth = state.name.length * NAME_CHAR_WIDTH + (state.initial ? 12 : 0);
  const portCount = chart.arrows.filter(({ from, to }) => from === state.id || to === state.id).length;
  return {
    x: 0,
    y: 0,
    width:
      Math.max(nameWidth, getLabelWidth(captions), portCount * PORT_WIDTH, childLayout?.width ?? 0) +
      2 * PADDING,
    height: HEADER_HEIGHT + captions.length * LINE_HEIGHT + (childLayout ? childLayout.height + PADDING : 0),
    state,
    captions,
    childLayout,
  };
}

/** For states without arrows, which dagre would put in one long row. */
function layOutGrid(boxes: StateBox[]): ChartLayout {
  const width = Math.max(0, ...boxes.map((box) => box.width));
  const height = Math.max(0, ...boxes.map((box) => box.height));
  return {
    width: Math.min(boxes.length, GRID_COLUMNS) * (width + GAP) - GAP,
    height: Math.ceil(boxes.length / GRID_COLUMNS) * (height + GAP) - GAP,
    boxes: boxes.map((box, index) => ({
      ...box,
      width,
      x: (index % GRID_COLUMNS) * (width + GAP),
      y: Math.floor(index / GRID_COLUMNS) * (height + GAP),
    })),
    arrows: [],
  };
}

const clamp = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);

/** An SVG path that is perpendicular to both boxes, with its endpoints shifted toward the label. */
function routeArrow(from: StateBox, to: StateBox, bends: Point[]): string {
  const getPort = (box: StateBox, next: Point): Point => ({
    x: clamp(
      box.childLayout ? next.x : (box.x + box.width / 2) * 0.65 + next.x * 0.35,
      box.x + GAP,
      box.x + box.width - GAP,
    ),
    y: next.y > box.y ? box.y + box.height : box.y,
  });
  const points = [getPort(from, bends[0] ?? to), ...bends, getPort(to, bends.at(-1) ?? from)];
  return points
    .map(({ x, y }, index) => {
      const last = points[index - 1];
      if (!last) return `M${x},${y}`;
      const middle = (last.y + y) / 2;
      return `C${last.x},${middle} ${x},${middle} ${x},${y}`;
    })
    .join('');
}

/** Lays out the children of `parent` recursively, because dagre cannot attach an edge to a cluster. */
export function layOutChart(chart: Chart, parent = ''): ChartLayout {
  const children = chart.states.filter((state) => state.parent === parent);
  const boxes = new Map(children.map((state) => [state.id, toBox(chart, state)]));
  const arrows = chart.arrows.filter(({ from }) => boxes.has(from));
  if (arrows.length === 0) return layOutGrid([...boxes.values()]);

  const graph = new Graph().setGraph({ nodesep: 22, edgesep: 14, ranksep: parent === '' ? 50 : 84 });
  for (const [id, { width, height }] of boxes) graph.setNode(id, { width, height });
  for (const { from, to, labels } of arrows)
    graph.setEdge(from, to, {
      width: getLabelWidth(labels) + 10,
      height: labels.length * LINE_HEIGHT + 4,
      labelpos: 'c',
    });
  // A final state without arrows would get the top rank. An invisible edge moves it down.
  for (const { id, entered_on } of children) {
    if (entered_on.length > 0 && graph.nodeEdges(id)?.length === 0)
      graph.setEdge(arrows[0]?.to ?? id, id, {});
  }
  layout(graph);

  const toTopLeft = ({ x, y, width, height }: Point & BoxSize) => ({
    x: x - width / 2,
    y: y - height / 2,
    width,
    height,
  });
  for (const [id, box] of boxes) Object.assign(box, toTopLeft(graph.node(id)));
  const { width, height } = graph.graph() as BoxSize;
  return {
    width,
    height,
    boxes: [...boxes.values()],
    arrows: arrows.map(({ from, to, labels }) => {
      const edge = graph.edge(from, to) as Point & BoxSize & { points: Point[] };
      const path = routeArrow(
        boxes.get(from) as StateBox,
        boxes.get(to) as StateBox,
        edge.points.slice(1, -1),
      );
      return { path, labels, labelBox: toTopLeft(edge) };
    }),
  };
}
