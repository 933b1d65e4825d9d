import type { Chart } from '../../inspect/chart.ts';
import type { Inspection, TransitionStep } from '../../inspect/inspector.ts';
import { formatTime, formatTable } from '../format.ts';
import { indent, toSingleLine } from '../terminal.ts';

const GAP_NOTICE = '(the daemon was busy, so transitions may be missing here)';

export function renderStep({ transitions }: Chart, step: TransitionStep): string {
  const taken = transitions.filter(({ id }) => step.transitions.includes(id));
  const causes = taken.map(
    ({ event, guard }) => `${event === null ? 'always' : step.event.type}${guard ? ` [${guard}]` : ''}`,
  );
  const actions = taken.flatMap((transition) => transition.actions).join(', ');
  const time = `${formatTime(step.at_unix_ms)}.${String(step.at_unix_ms % 1000).padStart(3, '0')}`;
  const line = `${time}  ${(causes.join(', ') || 'created').padEnd(28)} → ${step.states.join(', ')}${actions && `  / ${actions}`}`;
  return step.after_gap ? `${GAP_NOTICE}\n${line}` : line;
}

function renderStates({ chart, states }: Inspection): string {
  const lines = chart.states.map(({ id, name }) => {
    const isActive = states.some((leaf) => `${leaf}.`.startsWith(`${id}.`));
    return `${'  '.repeat(id.split('.').length - 1)}${isActive ? '●' : '○'} ${name}`;
  });
  return lines.join('\n');
}

/** The transitions come last, so that `--follow` can append to them. */
export function renderInspection(inspection: Inspection): string {
  const { item, chart, states, context, steps, behind } = inspection;
  const sections = {
    States: renderStates(inspection),
    Context: formatTable(Object.entries(context).map(([name, value]) => [name, JSON.stringify(value)])),
  };
  return [
    `${item.id} ${toSingleLine(item.name)}\nMachine ${chart.machine}, in ${states.join(', ')}`,
    ...Object.entries(sections).map(([title, text]) => `${title}:\n${indent(text, '  ')}`),
    ['Transitions:', ...steps.map((step) => renderStep(chart, step)), ...(behind ? [GAP_NOTICE] : [])].join(
      '\n',
    ),
  ].join('\n\n');
}
