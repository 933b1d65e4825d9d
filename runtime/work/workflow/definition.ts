import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { AnyEventObject, AnyStateMachine, StateValue } from 'xstate';
import { z } from 'zod';
import { isRecord } from '../../lib/json.ts';
import { parse } from '../../lib/parse.ts';
import { Refusal } from '../../lib/refusal.ts';
import { toHeadline } from '../../lib/text.ts';
import { isSchema, parseWithSchema } from './schemas.ts';
import { isMachine } from './snapshot.ts';

/** A run's stored snapshot, as `migrate` sees it. Keep the other properties: they hold its actors and timers. */
export interface MigratedSnapshot {
  value: StateValue;
  /** It has the shape that the earlier version gave it. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  context: any;
}

export interface WorkflowDefinition<Machine extends AnyStateMachine = AnyStateMachine> {
  readonly machine: Machine;
  readonly description?: string | undefined;
  /** Validates a run's input. */
  readonly input?: StandardSchemaV1 | undefined;
  /** The schema of each external event's fields other than `type`, by type. Other types are then rejected. */
  readonly events?: Readonly<Record<string, StandardSchemaV1>> | undefined;
  /** A positive integer, 1 by default. Increase it to have `migrate` called. */
  readonly version?: number | undefined;
  /** Converts the snapshot of a run that an earlier version stored. */
  readonly migrate?: ((snapshot: MigratedSnapshot, fromVersion: number) => MigratedSnapshot) | undefined;
  /** The promise actors that are safe to run again after a crash: all, or those with these names. */
  readonly repeatable?: boolean | readonly string[] | undefined;
}

const Schema = z.custom(isSchema, 'must be a Standard Schema, such as a zod schema');

const Definition = z.object({
  machine: z.custom((value) => isRecord(value) && isMachine(value), 'must be an XState 5 machine'),
  description: z.string().optional(),
  input: Schema.optional(),
  events: z.record(z.string(), Schema).optional(),
  version: z.int().positive().optional(),
  migrate: z.custom((value) => typeof value === 'function', 'must be a function').optional(),
  repeatable: z.union([z.boolean(), z.array(z.string())]).optional(),
} satisfies Record<keyof WorkflowDefinition, z.ZodType>);

/** Throws a `Refusal` if `definition` is invalid. */
export function defineWorkflow<Machine extends AnyStateMachine>(
  definition: WorkflowDefinition<Machine>,
): WorkflowDefinition<Machine> {
  parse(Definition, definition, 'workflow definition');
  return definition;
}

export const getVersion = ({ version = 1 }: WorkflowDefinition): number => version;

export function getDefinition(
  workflows: ReadonlyMap<string, WorkflowDefinition>,
  name: string,
): WorkflowDefinition {
  const definition = workflows.get(name);
  if (definition) return definition;
  throw new Refusal(
    'invalid',
    `There is no workflow named "${toHeadline(name)}". Defined: ${[...workflows.keys()].join(', ') || 'none'}.`,
  );
}

/** Several definitions can share a machine, so the machine identifies only a copy of a definition. */
export function findWorkflowName(
  entries: [name: string, definition: WorkflowDefinition][],
  definition: WorkflowDefinition,
): string | undefined {
  const entry =
    entries.find(([, other]) => other === definition) ??
    entries.find(([, { machine }]) => machine === definition.machine);
  return entry?.[0];
}

/** Returns the external `event` as the machine receives it, or throws a `Refusal`. */
export function parseEvent({ events }: WorkflowDefinition, event: unknown): AnyEventObject {
  if (!isRecord(event) || typeof event.type !== 'string' || event.type === '')
    throw new Refusal('invalid', 'An event must be an object with a non-empty string "type".');
  const { type, ...fields } = event;
  if (type.startsWith('xstate.') || type === '*')
    throw new Refusal('invalid', `The event type "${toHeadline(type)}" is reserved by XState.`);
  if (!events) return { type, ...fields };
  if (!Object.hasOwn(events, type))
    throw new Refusal(
      'invalid',
      `The workflow has no event "${toHeadline(type)}". Its events: ${Object.keys(events).join(', ') || 'none'}.`,
    );
  return { ...(parseWithSchema(events[type], fields, `event "${type}"`) as object), type };
}
