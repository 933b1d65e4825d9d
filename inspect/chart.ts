import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { z } from 'zod';

/** A diagram label, and the ids of the transitions that it represents. */
const ChartLabel = z.object({ text: z.string(), transitions: z.array(z.number()) });
export type ChartLabel = z.infer<typeof ChartLabel>;

const ChartState = z.object({
  /** Its path, such as `running.thinking`. The machine itself is the empty path. */
  id: z.string(),
  name: z.string(),
  parent: z.string(),
  type: z.enum(['atomic', 'compound', 'parallel', 'final', 'history']),
  initial: z.boolean(),
  entry: z.array(z.string()),
  /** The names of the actors that it invokes. */
  invokes: z.array(z.string()),
  /** Transitions from an ancestor state. They are drawn as a caption instead of as arrows. */
  entered_on: z.array(ChartLabel),
});
export type ChartState = z.infer<typeof ChartState>;

const ChartTransition = z.object({
  /** The index in `transitions`. For the same source and event, the lower id is evaluated first. */
  id: z.number(),
  source: z.string(),
  /** The label of `event_type`, such as `after 15m`. Null for an eventless (`always`) transition. */
  event: z.string().nullable(),
  event_type: z.string(),
  guard: z.string().nullable(),
  /** Empty for a targetless transition. */
  targets: z.array(z.string()),
  actions: z.array(z.string()),
});
export type ChartTransition = z.infer<typeof ChartTransition>;

/** A machine's definition as a graph. */
export const Chart = z.object({
  machine: z.string(),
  /** Parents come before their children. */
  states: z.array(ChartState),
  transitions: z.array(ChartTransition),
  /** The transitions, merged for drawing. An arrow joins siblings, so it never crosses a state's border. */
  arrows: z.array(z.object({ from: z.string(), to: z.string(), labels: z.array(ChartLabel) })),
});
export type Chart = z.infer<typeof Chart>;

const getStatePath = ({ path }: AnyStateNode) => path.join('.');
const flattenStateNodes = (node: AnyStateNode): AnyStateNode[] => [
  node,
  ...Object.values<AnyStateNode>(node.states).flatMap(flattenStateNodes),
];

/** `implementation` is an action or guard: a name, a `{ type }` object or an inline function. */
function getImplementationName(implementation: unknown): string {
  if (typeof implementation === 'string') return implementation;
  return (implementation as { type?: string }).type ?? 'inline';
}

/** XState names an inline actor `xstate.invoke.INDEX.STATE_ID`, and by default gives it the id `INDEX.STATE_ID`. */
function getActorName({ id, src }: AnyStateNode['invoke'][number]): string {
  if (typeof src === 'string' && !src.startsWith('xstate.invoke.')) return src;
  return /^\d+\./.test(id) ? 'inline' : id;
}

/** `delay` is a name or a number of milliseconds. */
function formatDelay(delay: string): string {
  if (!/^[1-9]\d{0,14}$/.test(delay)) return delay;
  return Temporal.Duration.from({ milliseconds: Number(delay) })
    .round({ largestUnit: 'day' })
    .toLocaleString('en', { style: 'narrow' });
}

/** Shortens the event types that XState generates, which contain the id of a state or an actor. */
function formatEventType(eventType: string, source: AnyStateNode): string {
  const [, kind, suffix = ''] = /^xstate\.(after|done|error|snapshot)\.(.*)/.exec(eventType) ?? [];
  if (kind === undefined) return eventType;
  if (kind === 'after') return `after ${formatDelay(suffix.slice(0, -source.id.length - 1))}`;
  if (suffix === `state.${source.id}`) return 'done';
  const actorId = suffix.replace(/^actor\./, '');
  const invoked = source.invoke.find(({ id }) => id === actorId);
  return `${kind}: ${invoked ? getActorName(invoked) : actorId}`;
}

/** False for a forbidden transition, which has no target or action and only consumes its event. */
export const hasEffect = ({ target, actions }: AnyTransitionDefinition): boolean =>
  target !== undefined || actions.length > 0;

function toTransition(
  { source, eventType, guard, target = [], actions }: AnyTransitionDefinition,
  id: number,
): ChartTransition {
  const guardName = guard ? getImplementationName(guard) : null;
  return {
    id,
    source: getStatePath(source),
    event: formatEventType(eventType, source) || null,
    event_type: eventType,
    // The lifecycle's `is` guard only compares the event with the target, so it is omitted.
    guard: guardName === 'is' ? null : guardName,
    targets: target.map(getStatePath),
    actions: actions.map(getImplementationName),
  };
}

function addLabel(labels: ChartLabel[], { id, event, guard }: ChartTransition): void {
  const text = event ?? `[${guard ?? 'otherwise'}]`;
  const label = labels.find((existing) => existing.text === text);
  if (label) label.transitions.push(id);
  else labels.push({ text, transitions: [id] });
}

/** The ids from the top-level state down to `id`. A state's name may contain a dot, so `id` is not split. */
function listAncestry(chart: Chart, id: string): string[] {
  const state = chart.states.find((candidate) => candidate.id === id);
  return state ? [...listAncestry(chart, state.parent), id] : [];
}

function addArrow(chart: Chart, transition: ChartTransition, target: string): void {
  const [sourcePath = [], targetPath = []] = [transition.source, target].map((id) => listAncestry(chart, id));
  const divergenceDepth = sourcePath.findIndex((name, depth) => name !== targetPath[depth]);
  if (divergenceDepth === -1 || divergenceDepth === targetPath.length)
    return addLabel(chart.states.find(({ id }) => id === target)?.entered_on ?? [], transition);

  const [from = '', to = ''] = [sourcePath, targetPath].map((path) => path[divergenceDepth]);
  let arrow = chart.arrows.find((existing) => existing.from === from && existing.to === to);
  if (!arrow) chart.arrows.push((arrow = { from, to, labels: [] }));
  addLabel(arrow.labels, transition);
}

/** A transition's index in the result is its id. */
export const listTransitionDefinitions = (machine: AnyStateMachine): AnyTransitionDefinition[] =>
  flattenStateNodes(machine.root)
    .flatMap((node) => [...[...node.transitions.values()].flat(), ...(node.always ?? [])])
    .filter(hasEffect);

export function toChart(machine: AnyStateMachine): Chart {
  const states = flattenStateNodes(machine.root).flatMap((node): ChartState[] =>
    node.parent
      ? [
          {
            id: getStatePath(node),
            name: node.key,
            parent: getStatePath(node.parent),
            type: node.type,
            initial: node.parent.initial.target.includes(node),
            entry: node.entry.map(getImplementationName),
            invokes: node.invoke.map(getActorName),
            entered_on: [],
          },
        ]
      : [],
  );
  const chart: Chart = {
    machine: machine.id,
    states,
    transitions: listTransitionDefinitions(machine).map(toTransition),
    arrows: [],
  };
  for (const transition of chart.transitions)
    for (const target of transition.targets) addArrow(chart, transition, target);
  return chart;
}
