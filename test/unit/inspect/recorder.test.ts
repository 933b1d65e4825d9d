import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createActor, createMachine } from 'xstate';
import { listCharts } from '../../../inspect/catalog.ts';
import { MAX_EVENTS_PER_SECOND, MAX_HISTORY_LENGTH, TransitionRecorder } from '../../../inspect/recorder.ts';
import { toRedactedJson } from '../../../inspect/redact.ts';
import { Redactor } from '../../../runtime/lib/redaction.ts';

function createRecordedToggle() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const states = { off: { on: { FLIP: 'on' } }, on: { on: { FLIP: 'off' } } };
  const actor = createActor(createMachine({ initial: 'off', states }));
  const recorder = new TransitionRecorder(actor.system);
  actor.start();
  const flip = (times) => Array.from({ length: times }, () => actor.send({ type: 'FLIP' }));
  return { actor, recorder, flip, last: () => recorder.getHistory(actor).at(-1) };
}

test('without watchers, the recorder suspends above the rate limit, and marks the gap', () => {
  const { actor, recorder, flip, last } = createRecordedToggle();
  flip(MAX_EVENTS_PER_SECOND);
  expect(last().number).toBeLessThan(MAX_EVENTS_PER_SECOND / 2);
  expect(recorder.mayHaveGap(actor)).toBe(true);

  vi.advanceTimersByTime(1000);
  flip(2);
  expect(
    recorder
      .getHistory(actor)
      .slice(-3)
      .map(({ afterGap }) => afterGap),
  ).toEqual([false, true, false]);
  expect(recorder.mayHaveGap(actor)).toBe(false);
});

test('with a watcher, the recorder drops no transition, and its history stays bounded', () => {
  const { actor, recorder, flip, last } = createRecordedToggle();
  recorder.watch(() => {});
  flip(MAX_EVENTS_PER_SECOND);
  expect([last().number, recorder.getHistory(actor).length]).toEqual([
    MAX_EVENTS_PER_SECOND + 1,
    MAX_HISTORY_LENGTH,
  ]);
});

test('redaction skips class instances, terminates on cycles, and hides secret-named keys', () => {
  const loop = {};
  for (let index = 0; index < 100; index++) loop[index] = loop;
  expect(JSON.stringify(toRedactedJson(loop, new Redactor())).length).toBeLessThan(10_000);
  class Port {
    runtime = 'everything';
  }
  expect(toRedactedJson({ work: new Port(), call() {}, apiKey: 'abc', tokens: 7 }, new Redactor())).toEqual({
    work: '[Port]',
    call: '[function]',
    apiKey: '[redacted]',
    tokens: 7,
  });
});

test('no part of a secret remains, at any truncation point', async () => {
  const secret = 'Ω'.repeat(24);
  const redactor = new Redactor();
  redactor.addSecrets([secret]);
  await fc.assert(
    fc.property(fc.nat(400), fc.jsonValue(), (before, beside) => {
      const text = 'a'.repeat(before) + secret;
      expect(JSON.stringify(toRedactedJson([{ [text]: text }, beside], redactor))).not.toContain('Ω');
    }),
    { seed: 11 },
  );
});

test.each(listCharts())('the diagram of $machine includes every transition that has a target', (chart) => {
  const labels = [
    ...chart.arrows.flatMap(({ labels }) => labels),
    ...chart.states.flatMap(({ entered_on }) => entered_on),
  ];
  const moving = chart.transitions.filter(({ targets }) => targets.length > 0);
  expect(moving.length).toBeGreaterThan(0);
  expect(new Set(labels.flatMap(({ transitions }) => transitions))).toEqual(
    new Set(moving.map(({ id }) => id)),
  );
});
