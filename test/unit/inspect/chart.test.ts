import { expect, test } from 'vitest';
import { createMachine, fromPromise, setup } from 'xstate';
import { layOutChart } from '../../../console/statechart/layout.ts';
import { toChart } from '../../../inspect/chart.ts';

const resolveAtOnce = fromPromise(async () => {});

test('generated event types are labelled with their delay or actor', () => {
  const { states, transitions } = toChart(
    setup({ actors: { charge: resolveAtOnce }, delays: { 'payment.timeout': 1 } }).createMachine({
      id: 'shop.order',
      initial: 'paying',
      states: {
        paying: {
          invoke: [
            { src: 'charge', onDone: 'packing', onError: 'ended' },
            { src: resolveAtOnce, onDone: 'ended' },
            { src: resolveAtOnce, id: 'notify', onError: 'ended' },
          ],
          after: { 900_000: 'ended', 'payment.timeout': 'ended' },
        },
        packing: { initial: 'packed', states: { packed: { type: 'final' } }, onDone: 'ended' },
        ended: { type: 'final' },
      },
    }),
  );
  expect(states[0].invokes).toEqual(['charge', 'inline', 'notify']);
  expect(transitions.map(({ event }) => event)).toEqual([
    'done: charge',
    'error: charge',
    'done: inline',
    'error: notify',
    'after 15m',
    'after payment.timeout',
    'done',
  ]);
});

test('an arrow joins states whose names contain dots', () => {
  const chart = toChart(
    createMachine({
      initial: 'draft',
      states: { draft: { on: { PUBLISH: '#published' } }, 'v1.0': { id: 'published' } },
    }),
  );
  expect(chart.arrows).toMatchObject([{ from: 'draft', to: 'v1.0' }]);
  expect(layOutChart(chart).arrows).toHaveLength(1);
});

test('a machine with no states has a layout of finite size', () => {
  const { width, height } = layOutChart(toChart(createMachine({ on: { PING: { actions: () => {} } } })));
  expect([width, height].every(Number.isFinite)).toBe(true);
});
