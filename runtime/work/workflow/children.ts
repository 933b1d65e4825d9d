import { z } from 'zod';
import { parse } from '../../lib/parse.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Work } from '../../tree/work.ts';
import { RunRequest, spawnAgent } from '../agent/spawn.ts';
import { assertBatchSize, BatchWork } from '../batch.ts';
import { QuestionWork } from '../question.ts';
import { logToolCall, ToolCallWork } from '../tool-call.ts';
import type { ToolHost } from '../types.ts';
import { type ActorDescriptor, getDescriptor } from './actors.ts';
import { findWorkflowName } from './definition.ts';
import type { Invocation } from './interpreter.ts';
import { isWorkflow } from './record.ts';
import { getRecord, type InvokedBatchRecord, type InvokedBatchSpec, readOutput, settle } from './results.ts';
import { parseWithSchema } from './schemas.ts';
import { describeError } from './serialization.ts';
import { spawnWorkflow } from './spawn.ts';
import { StepWork } from './step.ts';

/* Creates the work item that runs an invocation. */

type Descriptor<Kind> = ActorDescriptor & { kind: Kind };

const AgentInput = RunRequest.omit({ output_schema: true });
const BatchInput = z.object({
  tasks: z.array(z.preprocess((task) => (typeof task === 'string' ? { task } : task), AgentInput)),
  lanes: z.int().positive().optional(),
});
const QuestionInput = z.object({ text: z.string() });

const toRunRequest = (
  { agent, jsonSchema }: Descriptor<'agent' | 'batch'>,
  input: z.infer<typeof AgentInput>,
): RunRequest => ({
  ...input,
  agent: input.agent ?? agent,
  output_schema: jsonSchema,
});

function createBatch(
  host: ToolHost,
  descriptor: Descriptor<'batch'>,
  { tasks, lanes }: z.infer<typeof BatchInput>,
  previous?: WorkRecord,
): Work {
  const { runtime } = host;
  assertBatchSize(tasks.length, host.settings.config.limits);
  const previousIds = previous?.kind === 'batch' ? (previous as InvokedBatchRecord).spec.memberIds : [];
  const hasSucceeded = (id: number) =>
    settle(() => readOutput(getRecord(runtime.records, id), descriptor)).status === 'fulfilled';
  const spec: InvokedBatchSpec = { lanes, memberIds: [] };
  const batch = BatchWork.create(host, spec);
  const options = { parent: batch, attribution: batch.record.attribution };
  try {
    spec.memberIds = tasks.map((task, index) => {
      const id = previousIds[index];
      return id !== undefined && hasSucceeded(id)
        ? id
        : spawnAgent(runtime, toRunRequest(descriptor, task), options).id;
    });
  } catch (error) {
    batch.cancel(`A member could not be created: ${describeError(error)}`);
    throw error;
  }
  return batch;
}

function createToolCall(host: ToolHost, tool: string, input: unknown): Work {
  // The stored arguments are what runs after a restart.
  const json = JSON.stringify(input ?? {});
  const callId = `call_w${host.runtime.tree.ids.last + 1}`;
  const call = ToolCallWork.create(host, { callId, tool, args: JSON.parse(json) });
  logToolCall(host, callId, tool, json);
  return call;
}

function createWorkflow(
  host: ToolHost,
  { workflow }: Descriptor<'workflow'>,
  input: unknown,
  previous?: WorkRecord,
): Work {
  const { runtime } = host;
  const name = typeof workflow === 'string' ? workflow : findWorkflowName([...runtime.workflows], workflow);
  if (name === undefined)
    throw new Refusal(
      'invalid',
      "The definition that was passed to fromWorkflow is not one of the app's workflows.",
    );
  const child = spawnWorkflow(runtime, { workflow: name, input }, { parent: host });
  // It continues from the snapshot of the earlier attempt, so the steps that had succeeded do not run again.
  if (previous && isWorkflow(previous) && previous.spec.workflow === name) {
    const { version, snapshot, value } = previous.progress;
    Object.assign(child.record.progress, { version, snapshot, value, lastRetriedId: child.id });
  }
  return child;
}

/** Gives `child` the functions that its record cannot store. */
export function attachChild(child: Work, invocation: Invocation): void {
  if (child.is('step')) child.invocation = invocation;
  if (!child.is('question')) return;
  child.validate = (answer) => {
    const result = settle(() => parseWithSchema(getDescriptor(invocation.logic)?.output, answer, 'answer'));
    return result.status === 'rejected' ? describeError(result.reason) : undefined;
  };
}

/** Returns a `queued` item, or throws. `previous` ran the same invocation in an earlier attempt. */
export function createChild(host: ToolHost, invocation: Invocation, previous?: WorkRecord): Work {
  const { input } = invocation;
  const descriptor = getDescriptor(invocation.logic);
  if (!descriptor)
    return StepWork.create(host, previous?.state === 'succeeded' ? { started: true } : {}, invocation.name);
  const subject = `input for actor "${invocation.name}"`;
  switch (descriptor.kind) {
    case 'agent':
      return spawnAgent(host.runtime, toRunRequest(descriptor, parse(AgentInput, input, subject)), {
        parent: host,
      });
    case 'batch':
      return createBatch(host, descriptor, parse(BatchInput, input, subject), previous);
    case 'tool':
      return createToolCall(host, descriptor.tool, input);
    case 'question':
      return QuestionWork.create(host, {
        ...parse(QuestionInput, input, subject),
        schema: descriptor.jsonSchema,
      });
    case 'workflow':
      return createWorkflow(host, descriptor, input, previous);
  }
}
