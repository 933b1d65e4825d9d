import type { StandardSchemaV1 } from '@standard-schema/spec';
import {
  type AnyActorLogic,
  type AnyStateMachine,
  fromPromise,
  type InputFrom,
  type OutputFrom,
  type PromiseActorLogic,
} from 'xstate';
import type { z } from 'zod';
import type { RunRequest } from '../agent/spawn.ts';
import type { WorkflowDefinition } from './definition.ts';
import { type ConvertibleSchema, toJsonSchema } from './schemas.ts';

/** The schema of an actor's output, in both forms. */
interface OutputSchemas {
  output?: StandardSchemaV1 | undefined;
  jsonSchema?: Record<string, unknown> | undefined;
}

/** Tells the host which kind of work item runs an actor. */
export type ActorDescriptor = OutputSchemas &
  (
    | { kind: 'agent'; agent?: string | undefined }
    | { kind: 'batch'; agent?: string | undefined; settled?: boolean | undefined }
    | { kind: 'tool'; tool: string }
    | { kind: 'question' }
    | { kind: 'workflow'; workflow: string | WorkflowDefinition }
  );

/** A registered symbol, because an app may import its own copy of this module. */
const DESCRIPTOR = Symbol.for('troupe.actor');

export const getDescriptor = (logic: AnyActorLogic): ActorDescriptor | undefined =>
  (logic as { [DESCRIPTOR]?: ActorDescriptor })[DESCRIPTOR];

function createLogic<Output, Input>(descriptor: ActorDescriptor): PromiseActorLogic<Output, Input> {
  const message = `This ${descriptor.kind} actor runs only in a Troupe workflow. Elsewhere, replace it with machine.provide({ actors }).`;
  return Object.assign(
    fromPromise<Output, Input>(() => Promise.reject(new Error(message))),
    { [DESCRIPTOR]: descriptor },
  );
}

const toOutputSchemas = (output: StandardSchemaV1 | undefined): OutputSchemas => ({
  output,
  jsonSchema: output && toJsonSchema(output),
});

export type AgentInput = Omit<RunRequest, 'output_schema'>;

interface AgentOptions<Output> {
  /** By default, the default agent. */
  agent?: string;
  /** Without it, the output is the agent's answer as text. */
  output?: ConvertibleSchema<Output>;
}

/** An actor that runs an agent on `input.task`. */
export const fromAgent = <Output = string>({ agent, output }: AgentOptions<Output> = {}): PromiseActorLogic<
  Output,
  AgentInput
> => createLogic({ kind: 'agent', agent, ...toOutputSchemas(output) });

export interface BatchInput {
  tasks: readonly (string | AgentInput)[];
  /** The maximum number of concurrent agents. */
  lanes?: number | undefined;
}

export type SettledResult<Output> =
  { status: 'fulfilled'; value: Output } | { status: 'rejected'; reason: Error };

/**
 * An actor that runs an agent on each task, and outputs the results in input order. It fails if any task did,
 * once all have ended. With `settled`, it outputs the same entries as `Promise.allSettled` instead.
 */
export function fromBatch<Output = string>(
  options: AgentOptions<Output> & { settled: true },
): PromiseActorLogic<SettledResult<Output>[], BatchInput>;
export function fromBatch<Output = string>(
  options?: AgentOptions<Output> & { settled?: false },
): PromiseActorLogic<Output[], BatchInput>;
export function fromBatch({
  agent,
  output,
  settled,
}: AgentOptions<unknown> & { settled?: boolean } = {}): AnyActorLogic {
  return createLogic({ kind: 'batch', agent, settled, ...toOutputSchemas(output) });
}

/** An actor that calls a tool with its input. It outputs the result as text, or as JSON parsed by `output`. */
export const fromTool = <Args = Record<string, unknown>, Output = string>(
  tool: string | { name: string; input: z.ZodType<Args> },
  { output }: { output?: StandardSchemaV1<unknown, Output> } = {},
): PromiseActorLogic<Output, Args> =>
  createLogic({ kind: 'tool', tool: typeof tool === 'string' ? tool : tool.name, output });

/** An actor that asks a person `input.text`, and outputs the answer. Without `answer`, that is a string. */
export const fromQuestion = <Answer = string>({
  answer,
}: { answer?: ConvertibleSchema<Answer> } = {}): PromiseActorLogic<Answer, { text: string }> =>
  createLogic({ kind: 'question', ...toOutputSchemas(answer) });

/** An actor that runs another workflow of the app, with its own row, snapshot and version. */
export function fromWorkflow<Machine extends AnyStateMachine>(
  workflow: WorkflowDefinition<Machine>,
): PromiseActorLogic<OutputFrom<Machine>, InputFrom<Machine>>;
export function fromWorkflow<Output = unknown, Input = unknown>(
  name: string,
): PromiseActorLogic<Output, Input>;
export function fromWorkflow(workflow: string | WorkflowDefinition): AnyActorLogic {
  return createLogic({ kind: 'workflow', workflow });
}
