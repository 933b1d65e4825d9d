import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { createActor } from 'xstate';
import { INITIAL_RETRY_STATE, TASK_LIMITS, taskMachine } from '../../../machines/task.ts';
import { createFailure, createSuccess } from '../../../machines/types.ts';
import { createTask } from '../../../runtime/extensions/plans/input/plan.ts';
import { TaskScheduler } from '../../../runtime/extensions/plans/scheduler.ts';

test('the scheduler returns each task of any graph once, after its dependencies', async () => {
  const graphs = fc.array(fc.uniqueArray(fc.nat(30), { maxLength: 4 }), { maxLength: 30 });
  await fc.assert(
    fc.property(
      graphs,
      fc.integer({ min: 1, max: 4 }),
      fc.iterator(fc.nat(), { minLength: Infinity }),
      (graph, lanes, picks) => {
        const tasks = graph
          .map((dependencies, id) =>
            createTask({
              id: `${id}`,
              dependsOn: dependencies.filter((dependency) => dependency < id).map(String),
            }),
          )
          .reverse();
        const schedule = new TaskScheduler(tasks, new Map(tasks.map(({ id }) => [id, 'pending'])));
        const [running, done] = [[], []];
        while (schedule.hasReady || running.length > 0) {
          while (schedule.hasReady && running.length < lanes) running.push(schedule.take(() => true));
          for (const { dependsOn } of running) expect(done).toEqual(expect.arrayContaining(dependsOn));
          const [{ id }] = running.splice(picks.next().value % running.length, 1);
          done.push(id);
          schedule.settle(id);
        }
        expect(done.sort()).toEqual(tasks.map(({ id }) => id).sort());
      },
    ),
    { seed: 5 },
  );
});

/** Runs the task machine. `choose` selects each effect's result from all possible results. */
function simulateTask(choose) {
  vi.useFakeTimers({ toFake: ['Date'] });
  const model = { worked: false, approved: false, workers: 0, mergedUnfinished: false };
  const pendingResults = [];
  const createEffect =
    (...options) =>
    () =>
      pendingResults.push(choose(options));
  const worked =
    (outcome, progressed, done = false) =>
    () => {
      model.workers++;
      model.worked = done;
      return { type: 'WORKED', outcome, progressed };
    };
  const requestRework = (type) => () => ((model.worked = false), { type });
  const portMethods = {
    hasWorkLeft: () => !model.worked,
    hasReviewDue: () => !model.approved,
    isSupervised: () => true,
    hasLane: () => true,
    isPrepared: () => true,
    getLastFinding: () => '',
    getRestartDelayMs: (restartCount) => 1000 * 2 ** restartCount,
    runWorker: createEffect(
      worked(createSuccess(''), true),
      worked(createSuccess(''), true, true),
      worked(createSuccess(''), false, true),
      worked(createFailure('context_overflow', ''), false),
      worked(createFailure('process_crash', ''), false),
      worked(createFailure('process_crash', ''), true),
    ),
    review: createEffect(
      () => ((model.approved = true), { type: 'REVIEWED' }),
      requestRework('REVIEWED'),
      () => ({ type: 'REVIEW_FAILED', outcome: createFailure('api_error', '') }),
    ),
    merge() {
      model.mergedUnfinished ||= !model.worked || !model.approved;
      createEffect(
        () => ({ type: 'END', outcome: createSuccess('') }),
        requestRework('REJECTED'),
        () => ({ type: 'CONFLICT', conflict: { reason: '', files: [] } }),
      )();
    },
    sleepUntil: (time) => pendingResults.push(() => (vi.setSystemTime(time), { type: 'WOKE' })),
    reportConflict: createEffect(() => ({ type: 'RETRY' })),
    isCommand: false,
  };
  const work = new Proxy(portMethods, { get: (port, name) => port[name] ?? (() => false) });
  const actor = createActor(taskMachine, {
    input: { work, stop: null, outcome: null, ...INITIAL_RETRY_STATE },
  }).start();
  actor.send({ type: 'START' });
  for (const produceEvent of pendingResults) actor.send(produceEvent());
  vi.useRealTimers();
  return { ...model, outcome: actor.getSnapshot().context.outcome };
}

test('whatever its workers and reviewers do, a task ends within its iterations, and merges only finished and approved work', async () => {
  await fc.assert(
    fc.property(fc.iterator(fc.noBias(fc.nat(5)), { minLength: Infinity }), (picks) => {
      const { outcome, workers, mergedUnfinished } = simulateTask(
        (options) => options[picks.next().value % options.length],
      );
      expect([outcome === null, mergedUnfinished]).toEqual([false, false]);
      expect(workers).toBeLessThanOrEqual(TASK_LIMITS.iterations);
    }),
    { seed: 5, numRuns: 300 },
  );
  expect(simulateTask(([first]) => first)).toMatchObject({
    workers: 20,
    outcome: { exitClass: 'step_limit' },
  });
});

test('a task fails on the fourth crash in a row, unless each worker makes progress first', () => {
  const [crashes, progressesAndCrashes] = [(options) => options.at(-2), (options) => options.at(-1)];
  expect(simulateTask(crashes)).toMatchObject({ workers: 4, outcome: { exitClass: 'process_crash' } });
  expect(simulateTask(progressesAndCrashes)).toMatchObject({
    workers: 20,
    outcome: { exitClass: 'step_limit' },
  });
});

test('a verdict resets the restart count of unavailable reviews', () => {
  const [finishes, fixes] = [1, 2];
  const [approves, revises, unavailable] = [0, 1, 2];
  const merges = 0;
  const threeUnavailable = Array(3).fill(unavailable);
  const script = [finishes, ...threeUnavailable, revises, fixes, ...threeUnavailable, approves, merges];
  expect(simulateTask((options) => options[script.shift()]).outcome.state).toBe('succeeded');
});
