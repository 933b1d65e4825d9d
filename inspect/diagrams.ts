import type { Chart, ChartLabel, ChartState, ChartTransition } from './chart.ts';

const INTRODUCTION = `# The machines

\`troupe inspect --diagrams > docs/machines.md\` writes this page from the definitions in \`machines/\`, and a test fails when it is stale. [The inspector](inspector.md) shows the same charts live.

In a diagram, an arrow joins the outermost states that a transition leaves and enters. A label in brackets is a guard that needs no event. "on EVENT" under a state's name is a way in from any state around it.

The list under each diagram is exact, as \`EVENT [guard] → target / actions\`. The innermost state that handles an event wins, and within a state the first line that applies.`;

const toNodeId = (id: string) => id.replace(/\W/g, '_');
const joinLabels = (labels: ChartLabel[], separator: string) =>
  labels.map(({ text }) => text).join(separator);

function renderState(chart: Chart, { id, name, type, entered_on }: ChartState): string[] {
  const childLines = renderChildren(chart, id).map((line) => `  ${line}`);
  if (childLines.length > 0) return [`state "${name}" as ${toNodeId(id)} {`, ...childLines, '}'];
  const caption =
    type === 'history' ? 'history' : entered_on.length > 0 && `on ${joinLabels(entered_on, ', ')}`;
  return [`state "${name}" as ${toNodeId(id)}`, ...(caption ? [`${toNodeId(id)}: ${caption}`] : [])];
}

function renderChildren(chart: Chart, parent: string): string[] {
  const children = chart.states.filter((state) => state.parent === parent);
  const arrows = chart.arrows.filter(({ from }) => children.some(({ id }) => id === from));
  return [
    ...children.flatMap((child) => renderState(chart, child)),
    ...children.filter(({ initial }) => initial).map(({ id }) => `[*] --> ${toNodeId(id)}`),
    ...arrows.map(
      ({ from, to, labels }) => `${toNodeId(from)} --> ${toNodeId(to)}: ${joinLabels(labels, '<br/>')}`,
    ),
  ];
}

const formatTransition = ({ event, guard, targets, actions }: ChartTransition) =>
  [
    event ?? 'always',
    guard && `[${guard}]`,
    targets.length > 0 && `→ ${targets.join(', ')}`,
    actions.length > 0 && `/ ${actions.join(', ')}`,
  ]
    .filter(Boolean)
    .join(' ');

function listTransitions({ states, transitions }: Chart): string[] {
  return [{ id: '', entry: [] }, ...states].flatMap(({ id, entry }) => {
    const lines = [
      ...(entry.length > 0 ? [`on entry / ${entry.join(', ')}`] : []),
      ...transitions.filter(({ source }) => source === id).map(formatTransition),
    ];
    return lines.length === 0 ? [] : [id || 'any live state', ...lines.map((line) => `  ${line}`)];
  });
}

const formatCodeBlock = (language: string, lines: string[]) => ['```' + language, ...lines, '```'].join('\n');

/** The text of docs/machines.md. */
export const toMarkdown = (charts: Chart[]): string =>
  [
    INTRODUCTION,
    ...charts.flatMap((chart) => [
      `## \`${chart.machine}\``,
      formatCodeBlock('mermaid', [
        'stateDiagram-v2',
        ...renderChildren(chart, '').map((line) => `  ${line}`),
      ]),
      formatCodeBlock('text', listTransitions(chart)),
    ]),
  ].join('\n\n');
