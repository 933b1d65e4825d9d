import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { expect, test } from 'vitest';
import { waitUntil } from '../../support/daemon.ts';
import {
  requestTool,
  createLatch,
  HANG,
  isRunning,
  requestJoin,
  requestShell,
  requestSpawn,
  requestSpawnBatch,
  startModelDaemon,
} from '../../support/model-daemon.ts';

const getOutcomes = ({ body }) => new Set(body.targets.map(({ outcome }) => outcome));
const waitForPidFile = (daemon, name) =>
  waitUntil(() => {
    const file = joinPath(daemon.workspace, name);
    return existsSync(file) && Number(readFileSync(file, 'utf8'));
  });

/** The kill guarantees that hold in every execution mode. `start` replaces `startDaemon`. */
export function defineKillTests(mode, start = undefined) {
  const startInMode = (reply, options = {}) =>
    startModelDaemon(reply, { ...options, agent: { mode }, start });

  test('a command that ignores SIGTERM has exited before it is reported killed, and never writes its file', async () => {
    const { daemon } = await startInMode(() =>
      requestShell("trap '' TERM; echo $$ > pid; sleep 5; touch late"),
    );
    const { run_id } = await daemon.startRun('stubborn');
    const pid = await waitForPidFile(daemon, 'pid');

    const killed = await daemon.post(`/api/runtime/tasks/${run_id}/kill`);

    expect(isRunning(pid)).toBe(false);
    expect(killed.body.targets.map(({ kind, outcome }) => `${kind} ${outcome}`)).toEqual([
      'sub_agent killed',
      'tool_call killed',
      'process killed',
    ]);
    expect(existsSync(joinPath(daemon.workspace, 'late'))).toBe(false);
  });

  test('cancelling a finished job kills the process that it detached with setsid nohup', async () => {
    const writer =
      "setsid nohup sh -c 'echo $$ > pid; while :; do echo x >> log; sleep 0.05; done' >/dev/null 2>&1 &";
    const { daemon } = await startInMode(({ step }) =>
      step === 0 ? requestShell(writer) : { text: 'started' },
    );
    const { body } = await daemon.post('/webhook', { message: 'daemonise' });
    const pid = await waitForPidFile(daemon, 'pid');
    expect(body.response).toBe('started');
    expect(await daemon.listRows()).toMatchObject([{ kind: 'process', step: 'lingering' }]);

    const cancelled = await daemon.post(`/api/jobs/${body.response_id}/cancel`);

    expect(cancelled.body.targets).toEqual([expect.stringMatching(/^w\d+:killed$/)]);
    expect(isRunning(pid)).toBe(false);
  });

  test('a tree that is still spawning makes no model request after the kill, and queued members never start', async () => {
    const { daemon, server } = await startInMode(
      ({ step, last }) =>
        step === 0 ? requestSpawnBatch(['child', 'child', 'child'], { lanes: 2 }) : requestJoin(last),
      { config: { limits: { max_workers: 2 } } },
    );
    const { run_id } = await daemon.startRun('root');
    await waitUntil(() => server.requests.length >= 8);

    const killed = await daemon.post(`/api/runtime/tasks/${run_id}/kill`);
    await waitUntil(() => server.open === 0);
    const requests = server.requests.length;

    expect(getOutcomes(killed)).toEqual(new Set(['killed']));
    expect(await daemon.listRows()).toEqual([]);
    const agents = killed.body.targets.filter(({ kind }) => kind === 'sub_agent');
    const logs = await Promise.all(agents.slice(0, 200).map(({ id }) => daemon.listEvents(id)));
    expect(logs.every((log) => log.at(-1).type === 'agent_killed')).toBe(true);
    expect(logs.some((log) => log.length === 1)).toBe(true);
    expect(server.requests).toHaveLength(requests);
  });

  test("killing an inner node closes its descendants' connections, keeps their usage and leaves its siblings running", async () => {
    const { daemon, server } = await startInMode(
      ({ task, step, last }) => {
        if (task === 'root') return step === 0 ? requestSpawnBatch(['middle', 'sibling']) : requestJoin(last);
        if (task === 'middle' && step === 0)
          return { ...requestSpawn('leaf'), usage: { input: 1000, output: 0 } };
        return HANG;
      },
      { model: { usd_per_mtok_in: 10, usd_per_mtok_out: 10 } },
    );
    const root = await daemon.startRun('root');
    await waitUntil(() => server.requests.length === 6 && server.open === 3);
    const middle = (await daemon.listRows()).find(({ name }) => name.endsWith('middle'));

    const killed = await daemon.post(`/api/runtime/tasks/${middle.id}/kill`);

    expect(killed.body.targets.map(({ name, outcome }) => `${name.split(' ').at(-1)} ${outcome}`)).toEqual([
      'middle killed',
      'leaf killed',
    ]);
    await expect.poll(() => server.open).toBe(1);
    expect(
      (await daemon.listRows())
        .filter(({ kind }) => kind === 'sub_agent')
        .map(({ name }) => name.split(' ').at(-1)),
    ).toEqual(['root', 'sibling']);
    const usage = await daemon.listEvents(middle.id, 'usage_delta');
    expect(usage.map(({ payload }) => payload.estimated)).toEqual([false, true]);
    expect((await daemon.get(`/api/runs/${root.run_id}`)).cost_usd).toBeGreaterThan(0.01);
  });

  test('a kill without cascade ends a member and leaves its shell listed, readable and killable', async () => {
    const { daemon } = await startInMode(() =>
      requestShell('echo $$ > pid; while :; do echo tick; sleep 0.05; done'),
    );
    const spawned = await daemon.post('/mcp/v1/tools/call', {
      name: 'sessions_spawn',
      arguments: { action: 'spawn_batch', tasks: ['member'] },
    });
    const { batch_id } = JSON.parse(spawned.body.content[0].text);
    const pid = await waitForPidFile(daemon, 'pid');
    const member = await daemon.waitForRow({ batch_id });

    const killed = await daemon.post(`/api/runtime/tasks/${batch_id}/kill?cascade=false`);

    expect(killed.body).toMatchObject({ cascade: false, targets: [{ id: member.id, outcome: 'killed' }] });
    if (mode === 'process') expect(isRunning(member.pid)).toBe(false);
    const process = await daemon.waitForRow({ kind: 'process', pid });
    const getOutputLength = async () => (await daemon.get(`/api/runtime/tasks/${process.id}`)).output.length;
    await expect.poll(getOutputLength).toBeGreaterThan(await getOutputLength());

    expect(getOutcomes(await daemon.post(`/api/runtime/tasks/${batch_id}/kill`))).toEqual(
      new Set(['killed']),
    );
    expect(isRunning(pid)).toBe(false);
    expect(await daemon.listRows()).toEqual([]);
  });

  test('fifty finished sub-agents leak no process, descriptor or permit', { timeout: 120_000 }, async () => {
    const { daemon, server } = await startInMode(
      ({ task, step, last }) => {
        if (task === 'helper') return step === 0 ? requestShell('echo helped | cat') : { text: last.text };
        return step === 0
          ? requestSpawnBatch(Array(Number(task)).fill('helper'), { lanes: 5 })
          : step === 1
            ? requestJoin(last)
            : { text: last.text };
      },
      { config: { limits: { max_processes: 2, model_calls: 2 } } },
    );
    const { pid } = daemon.process;
    const readChildPids = () => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim();
    const countDescriptors = () => readdirSync(`/proc/${pid}/fd`).length;
    await daemon.post('/webhook', { message: '5' });
    await expect.poll(readChildPids).toBe('');
    const before = countDescriptors();

    const { body } = await daemon.post('/webhook', { message: '50' });

    expect(JSON.parse(body.response).completed.map(({ output }) => output)).toEqual(
      Array(50).fill('helped\n'),
    );
    await expect.poll(readChildPids).toBe('');
    // Idle connections to the model are kept for reuse, two at most.
    await expect.poll(countDescriptors).toBeLessThanOrEqual(before + 2);
    expect(server.open).toBe(0);
    expect((await daemon.post('/webhook', { message: '1' })).status).toBe(200);
  });

  test('cancelling three parallel calls with one finished yields its result and two cancellation results', async () => {
    const { daemon, server } = await startInMode(({ step }) =>
      step === 0
        ? { calls: ['echo done', 'sleep 60', 'sleep 61'].map((command) => requestShell(command).calls[0]) }
        : { text: 'next' },
    );
    const { session_id } = (await daemon.post('/api/sessions')).body;
    const job = (await daemon.post(`/api/sessions/${session_id}/message?mode=async`, { message: 'three' }))
      .body;
    await waitUntil(async () => (await daemon.listEvents(job.work_id, 'tool_result')).length === 1);

    await daemon.post(job.cancel_url);
    const next = await daemon.post(`/api/sessions/${session_id}/message`, { message: 'go on' });

    expect(next.body).toEqual({ status: 'ok', reply: 'next' });
    expect(
      server.requests
        .at(-1)
        .messages.filter(({ role }) => role === 'tool')
        .map(({ text }) => text),
    ).toEqual([
      'done\n',
      expect.stringContaining('stopped before it finished'),
      expect.stringContaining('stopped before it finished'),
    ]);
  });

  test('an agent can kill its own descendants, and nothing else', async () => {
    const unrelatedRunId = createLatch();
    const { daemon } = await startInMode(async ({ task, step, last, messages }) => {
      if (task !== 'parent') return HANG;
      if (step === 0) return requestSpawn('child');
      if (step === 1)
        return requestTool('sessions_spawn', { action: 'kill', run_id: JSON.parse(last.text).run_id });
      if (step === 2)
        return requestTool('sessions_spawn', { action: 'kill', run_id: await unrelatedRunId.opened });
      return { text: JSON.stringify(messages.filter(({ role }) => role === 'tool').map(({ text }) => text)) };
    });
    const other = await daemon.startRun('stranger');
    unrelatedRunId.open(other.run_id);

    const [, own, foreign] = JSON.parse((await daemon.post('/webhook', { message: 'parent' })).body.response);

    expect(JSON.parse(own).targets).toMatchObject([{ outcome: 'killed' }]);
    expect(foreign).toContain('not one of your descendants');
    expect(await daemon.listRows()).toMatchObject([{ id: other.work_id }]);
  });
}
