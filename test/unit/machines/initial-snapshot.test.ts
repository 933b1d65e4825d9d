import { expect, test } from 'vitest';
import { initialTransition } from 'xstate';
import { MACHINES } from '../../../inspect/catalog.ts';
import { toLogic } from '../../../runtime/tree/actor.ts';

const WORK_MACHINES = MACHINES.filter(({ states }) => 'queued' in states);

test.each(WORK_MACHINES.map((machine) => [machine.id, machine]))(
  "the %s machine has XState's initial snapshot, and invokes no actor",
  (_, machine) => {
    const input = { work: { id: 1 }, stop: null, outcome: null };
    const [snapshot, actions] = initialTransition(machine, input);
    expect(toLogic(machine).getInitialSnapshot(undefined, input).toJSON()).toEqual(snapshot.toJSON());
    expect(actions).toEqual([]);
    expect([...machine.idMap.values()].flatMap(({ invoke }) => invoke)).toEqual([]);
  },
);
