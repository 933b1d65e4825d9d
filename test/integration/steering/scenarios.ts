import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { waitUntil } from '../../support/daemon.ts';
import { HANG, requestShell, startModelDaemon } from '../../support/model-daemon.ts';

const UNTIL_RELEASED = 'touch waiting; until [ -e released ]; do sleep 0.02; done; echo released';
const getUserTexts = ({ messages }) => messages.filter(({ role }) => role === 'user').map(({ text }) => text);

/** The steering guarantees that hold in every execution mode. `start` replaces `startDaemon`. */
export function defineSteeringTests(mode, start = undefined) {
  const startInMode = (reply, agent = {}) => startModelDaemon(reply, { agent: { mode, ...agent }, start });
  const steer = (daemon, id, body, query = '') =>
    daemon.post(`/api/runtime/tasks/${id}/message${query}`, body);

  test('a steer interrupts a model call and is read next, also by an agent with no tools', async () => {
    const { daemon, server } = await startInMode(
      ({ last }) => (last.text === 'task' ? HANG : { text: `Read: ${last.text}` }),
      { tools: [] },
    );
    const { run_id, work_id } = await daemon.startRun('task');
    await waitUntil(() => server.open === 1);

    const { status, body } = await steer(daemon, run_id, { message: 'turn left' });

    expect(status).toBe(200);
    expect(body).toMatchObject({
      requested: run_id,
      id: work_id,
      run_id,
      kind: 'sub_agent',
      outcome: 'queued',
    });
    expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'Read: turn left' });
    expect(await daemon.get(`/api/deliveries/${body.delivery_id}`)).toMatchObject({ state: 'delivered' });
    expect(server.open).toBe(0);
  });

  test.for([[['shell']], [[]]])(
    'each steer sent during a run is read exactly once or rejected (tools: %j)',
    async ([tools]) => {
      const { daemon, listRequests } = await startInMode(
        ({ step }) => (tools.length > 0 && step < 2 ? requestShell('true') : { text: 'done' }),
        { tools },
      );
      for (let round = 0; round < 6; round++) {
        const task = `round ${round}`;
        const { run_id } = await daemon.startRun(task);
        const responses = [];
        // Each round stops sending at a different point, and then sends one more as the run is ending.
        for (let index = 0; index < round * 2; index++) {
          responses.push(
            await steer(daemon, run_id, { message: `m${index}`, mode: index % 3 ? 'next' : 'interrupt' }),
          );
        }
        const requestCount = listRequests(task).length;
        await waitUntil(
          async () => listRequests(task).length > requestCount || (await daemon.listRows()).length === 0,
        );
        responses.push(await steer(daemon, run_id, { message: `m${round * 2}` }, '?wait=delivered'));
        expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'succeeded' });

        const accepted = responses.flatMap(({ status }, index) => (status === 200 ? `m${index}` : []));
        expect(getUserTexts(listRequests(task).at(-1))).toEqual([task, ...accepted]);
        expect(responses.every(({ status }) => [200, 404, 409].includes(status))).toBe(true);
      }
    },
  );

  test('two messages sent during a slow tool reach the model and the log in order, after its result', async () => {
    const { daemon, server } = await startInMode(({ step }) =>
      step === 0 ? requestShell(UNTIL_RELEASED) : { text: 'done' },
    );
    const { run_id } = await daemon.startRun('task');
    await waitUntil(() => existsSync(join(daemon.workspace, 'waiting')));

    const first = await steer(daemon, run_id, { message: 'first', mode: 'next' });
    await steer(daemon, run_id, { message: 'second', mode: 'next' });
    expect(await daemon.get(`/api/deliveries/${first.body.delivery_id}`)).toMatchObject({ state: 'queued' });
    writeFileSync(join(daemon.workspace, 'released'), '');
    await daemon.waitForEnd(run_id);

    expect(
      server.requests
        .at(-1)
        .messages.slice(2)
        .map(({ text }) => text),
    ).toEqual(['released\n', 'first', 'second']);
    expect((await daemon.listEvents(run_id, 'message_delivered')).map(({ payload }) => payload.text)).toEqual(
      ['first', 'second'],
    );
  });

  test('steering three parallel calls with one finished yields its result and two interruption results', async () => {
    const { daemon, server } = await startInMode(({ step }) =>
      step === 0
        ? { calls: ['echo done', 'sleep 60', 'sleep 61'].map((command) => requestShell(command).calls[0]) }
        : { text: 'done' },
    );
    const { run_id } = await daemon.startRun('task');
    await waitUntil(async () => (await daemon.listEvents(run_id, 'tool_result')).length === 1);

    await steer(daemon, run_id, { message: 'enough' });
    await daemon.waitForEnd(run_id);

    expect(
      server.requests
        .at(-1)
        .messages.slice(2)
        .map(({ text }) => text),
    ).toEqual([
      'done\n',
      expect.stringContaining('steering message interrupted it'),
      expect.stringContaining('steering message interrupted it'),
      'enough',
    ]);
    expect(await daemon.listRows()).toEqual([]);
  });
}
