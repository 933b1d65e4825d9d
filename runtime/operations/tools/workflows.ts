import { z } from 'zod';
import type { WorkRecord } from '../../tree/record.ts';
import type { ToolCallWork } from '../../work/tool-call.ts';
import type { Tool } from '../../work/types.ts';
import { describeSchema } from '../../work/workflow/declared-schema.ts';
import type { WorkflowDefinition } from '../../work/workflow/definition.ts';
import { spawnWorkflow } from '../../work/workflow/spawn.ts';

/** Providers limit a tool's name, and "__" is reserved for the tools of MCP servers. */
const TOOL_NAME_PATTERN = /^(?!.*__)[\w-]{1,64}$/;

/** Returns the run that `call` started before a restart, which may have ended since. */
async function findRun(call: ToolCallWork): Promise<WorkRecord | undefined> {
  const { store, records } = call.runtime;
  await store.committed(call.signal);
  const [stored] = records.selectWhere('parent = ?', call.id);
  return stored && (call.runtime.tree.get(stored.id)?.record ?? stored);
}

async function runWorkflow(call: ToolCallWork, workflow: string, input: unknown): Promise<string> {
  const { runtime, signal } = call;
  let record = await findRun(call);
  if (!record) {
    const run = spawnWorkflow(runtime, { workflow, input }, { parent: call });
    run.start();
    record = run.record;
  }
  const work = runtime.tree.get(record.id);
  if (work?.isLive) await call.parkWhile('join', work.waitForEnd(signal));
  const { state, text = '' } = record.outcome ?? {};
  if (state === 'succeeded') return text;
  throw new Error(`Workflow run w${record.id} ${state === 'failed' ? 'failed' : 'was cancelled'}: ${text}`);
}

function createWorkflowTool(workflow: string, definition: WorkflowDefinition): Tool<Record<string, unknown>> {
  const schema = describeSchema(definition.input);
  // A tool's arguments are an object, so an input of any other type is passed as the argument `input`.
  const isObject = schema?.type === 'object';
  const { $defs, ...inputProperty } = schema ?? {};
  return {
    name: `workflow_${workflow}`,
    description:
      `Runs the workflow "${workflow}" to its end, and returns its output as JSON. ${definition.description ?? ''}`.trim(),
    input: isObject ? z.looseObject({}) : z.object({ input: z.unknown().optional() }),
    inputSchema: isObject ? schema : { type: 'object', properties: { input: inputProperty }, $defs },
    optIn: true,
    repeatable: true,
    run: (args, call) => runWorkflow(call, workflow, isObject ? args : args.input),
  };
}

/** One opt-in tool for each workflow whose name can be part of a tool's name. */
export const createWorkflowTools = (workflows: Readonly<Record<string, WorkflowDefinition>> = {}): Tool[] =>
  Object.entries(workflows)
    .map(([name, definition]) => createWorkflowTool(name, definition))
    .filter(({ name }) => TOOL_NAME_PATTERN.test(name));
