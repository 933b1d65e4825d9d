import { z } from 'zod';
import { listActiveStates } from '../runtime/lib/state-value.ts';
import type { OperationContext } from '../runtime/operations/context.ts';
import { listEventTypes, listLiveRuns, resolveWorkflow } from '../runtime/operations/queries/workflows.ts';
import { type Caller, canUseWorkflow } from '../runtime/tree/caller.ts';
import { describeSchema } from '../runtime/work/workflow/declared-schema.ts';
import { getVersion } from '../runtime/work/workflow/definition.ts';
import { Chart, toChart } from './chart.ts';

const DeclaredSchema = z.record(z.string(), z.unknown()).nullable();

export const WorkflowView = z.object({
  name: z.string(),
  description: z.string().optional(),
  version: z.number(),
  input_schema: DeclaredSchema,
  /** Each `schema` describes the event's fields other than `type`. */
  events: z.array(z.object({ type: z.string(), schema: DeclaredSchema })),
  chart: Chart,
  live_runs: z.number(),
  /** The number of live runs in each state of the chart. A run also counts in its states' ancestors. */
  runs_by_state: z.record(z.string(), z.number()),
});
export type WorkflowView = z.infer<typeof WorkflowView>;

/** Counts only the runs that `caller` can see. */
export function describeWorkflow(
  runtime: OperationContext,
  caller: Caller,
  name: string,
  liveRuns = listLiveRuns(runtime, caller),
): WorkflowView {
  const definition = resolveWorkflow(runtime, caller, name);
  const runs = liveRuns.filter(({ spec }) => spec.workflow === name);
  const counts = new Map<string, number>();
  for (const { progress } of runs)
    for (const state of listActiveStates(progress.value)) counts.set(state, (counts.get(state) ?? 0) + 1);
  return {
    name,
    description: definition.description,
    version: getVersion(definition),
    input_schema: describeSchema(definition.input),
    events: listEventTypes(definition).map((type) => ({
      type,
      schema: describeSchema(definition.events?.[type]),
    })),
    chart: toChart(definition.machine),
    live_runs: runs.length,
    runs_by_state: Object.fromEntries(counts),
  };
}

export function describeWorkflows(runtime: OperationContext, caller: Caller): WorkflowView[] {
  const liveRuns = listLiveRuns(runtime, caller);
  return [...runtime.workflows.keys()]
    .filter((name) => canUseWorkflow(caller, name))
    .map((name) => describeWorkflow(runtime, caller, name, liveRuns));
}
