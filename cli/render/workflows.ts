import type { Reply } from '../../http/client.ts';
import { formatCost, formatDateTime, formatTable } from '../format.ts';
import { indent, toSingleLine } from '../terminal.ts';

type WorkflowView = Reply<'GET /api/workflows/:id'>;

function formatStateCounts({ chart, runs_by_state: counts }: WorkflowView): string {
  const parents = new Set(chart.states.map(({ parent }) => parent));
  return Object.entries(counts)
    .flatMap(([state, count]) => (parents.has(state) ? [] : `${state} ${count}`))
    .join(', ');
}

export function renderWorkflows({ workflows }: Reply<'GET /api/workflows'>): string {
  if (workflows.length === 0)
    return 'There are no workflows. "troupe serve --app FILE" loads those of an app.';
  return formatTable([
    ['NAME', 'VERSION', 'LIVE', 'STATES', 'DESCRIPTION'],
    ...workflows.map((workflow) => [
      workflow.name,
      String(workflow.version),
      String(workflow.live_runs),
      formatStateCounts(workflow) || '-',
      workflow.description ?? '',
    ]),
  ]);
}

export function renderRuns({ runs }: Reply<'GET /api/workflows/:id/runs'>): string {
  if (runs.length === 0) return 'No run matches.';
  return formatTable([
    ['ID', 'STARTED', 'STATUS', 'COST', 'KEY', 'STATE'],
    ...runs.map((run) => [
      run.id,
      formatDateTime(run.started_at_unix_ms),
      run.state,
      formatCost(run.cost_usd),
      run.key ?? '-',
      run.states.join(', '),
    ]),
  ]);
}

export function renderRun(run: Reply<'GET /api/runs/:id'> & Reply<'GET /api/runs/:id/transitions'>): string {
  const { states = [], context, accepts = [], timers = [], invocations = [] } = run.snapshot ?? {};
  const sections = {
    State: states.join(', '),
    'Waits for': run.waits_for,
    Context: JSON.stringify(context, null, 2),
    Accepts: accepts.join(', '),
    Timers: formatTable(timers.map(({ event, due_at_unix_ms }) => [formatDateTime(due_at_unix_ms), event])),
    Invocations: formatTable(invocations.map(({ work_id, name }) => [work_id ?? '-', name])),
    'Last transitions': formatTable(
      run.transitions.map((step) => [
        formatDateTime(step.at_unix_ms),
        step.event,
        `→ ${step.states.join(', ')}`,
      ]),
    ),
    Output: run.result,
    Error: run.error,
  };
  return [
    `${run.id} ${toSingleLine(run.name)} (${run.state})`,
    ...Object.entries(sections).flatMap(([title, text]) => (text ? `${title}:\n${indent(text, '  ')}` : [])),
  ].join('\n\n');
}
