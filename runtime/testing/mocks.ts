import { type AnyActorLogic, type AnyStateMachine, fromPromise } from 'xstate';
import type { App } from '../app.ts';
import { Refusal } from '../lib/refusal.ts';
import type { Tool } from '../work/types.ts';
import { fromWorkflow, getDescriptor } from '../work/workflow/actors.ts';
import { findWorkflowName } from '../work/workflow/definition.ts';
import { isMachine } from '../work/workflow/snapshot.ts';
import type { MockContext, TestClock } from './test-clock.ts';

/** Replaces a tool's `run` or a workflow's actor. The input has the type that the original declares. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Mock = (input: any, context: MockContext) => unknown;
export type Mocks = Readonly<Record<string, Mock>>;

/** A misspelt mock would let the test call the real thing. */
export function assertKnownNames(option: string, mocks: object, knownNames: Iterable<string>): void {
  const known = new Set(knownNames);
  const unknown = Object.keys(mocks).find((name) => !known.has(name));
  if (unknown === undefined) return;
  throw new Refusal(
    'invalid',
    `${option}.${unknown} matches nothing. The names are: ${[...known].join(', ') || 'none'}.`,
  );
}

export function mockTools(
  tools: ReadonlyMap<string, Tool>,
  mocks: Mocks,
  clock: TestClock,
): Map<string, Tool> {
  assertKnownNames('tools', mocks, tools.keys());
  const mocked = new Map(tools);
  for (const [name, mock] of Object.entries(mocks)) {
    const run: Tool['run'] = async (args, { signal }) =>
      (await mock(args, clock.createMockContext(signal))) ?? '';
    mocked.set(name, { ...(tools.get(name) as Tool), run });
  }
  return mocked;
}

/** Replaces the named actors of every workflow, and of the machines that it invokes, with promise actors. */
export function mockActors(
  workflows: App['workflows'] = {},
  mocks: Mocks,
  clock: TestClock,
): App['workflows'] {
  const actorNames = new Set<string>();
  /** Mocks of actors that resume after a crash, unlike the promise actors that replace them. */
  const durableNames: string[] = [];
  const entries = Object.entries(workflows);

  function replaceLogic(name: string, logic: AnyActorLogic): AnyActorLogic {
    actorNames.add(name);
    const mock = Object.hasOwn(mocks, name) && mocks[name];
    const descriptor = getDescriptor(logic);
    if (mock && descriptor && descriptor.kind !== 'tool') durableNames.push(name);
    if (mock)
      return fromPromise(async ({ input, signal }) => await mock(input, clock.createMockContext(signal)));
    if (descriptor?.kind !== 'workflow') return isMachine(logic) ? provideMocks(logic) : logic;
    // `fromWorkflow(definition)` finds its workflow by identity, which mocking changes.
    const { workflow } = descriptor;
    const workflowName = typeof workflow === 'object' && findWorkflowName(entries, workflow);
    return workflowName ? fromWorkflow(workflowName) : logic;
  }

  function provideMocks(machine: AnyStateMachine): AnyStateMachine {
    const actors = Object.entries(machine.implementations.actors as Record<string, AnyActorLogic>);
    return machine.provide({
      actors: Object.fromEntries(actors.map(([name, logic]) => [name, replaceLogic(name, logic)])),
    });
  }

  if (Object.keys(mocks).length === 0) return workflows;
  const mocked = entries.map(([name, workflow]) => {
    const machine = provideMocks(workflow.machine);
    const repeatable = workflow.repeatable === true || [...(workflow.repeatable || []), ...durableNames];
    return [name, { ...workflow, machine, repeatable }] as const;
  });
  assertKnownNames('actors', mocks, actorNames);
  return Object.fromEntries(mocked);
}
