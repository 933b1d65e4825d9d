import { describe, expect, test } from 'vitest';
import { createProse, MODES, runToEnd, useModes } from '../../support/modes.ts';
import { requestTool, requestShell, startModelDaemon } from '../../support/model-daemon.ts';

const startInMode = useModes();
const parts = [createProse(30_000, 1), createProse(30_000, 2), createProse(4000, 3)];
const getDefects = async (daemon, { id }) =>
  (await daemon.listEvents(id, 'correction_requested')).map(({ payload }) => payload.defect);

describe.each(MODES)('in %s mode', (mode) => {
  test('a truncated reply is continued, and one that never completes fails as output_limit', async () => {
    const { daemon, listRequests } = await startInMode(mode, ({ task, step }) =>
      task === 'report'
        ? { text: parts[step], chunks: 50, truncated: step < 2 }
        : task === 'think'
          ? { reasoning: createProse(2000, step) }
          : { text: createProse(2000, step), truncated: true },
    );

    const report = await runToEnd(daemon, 'report');
    expect(report).toMatchObject({ state: 'succeeded', result: parts.join('') });
    expect(await getDefects(daemon, report)).toEqual(['output_limit', 'output_limit']);
    for (const task of ['think', 'ramble']) {
      const run = await runToEnd(daemon, task);
      expect(run).toMatchObject({ state: 'failed', exit_class: 'output_limit' });
      expect(run.error).toContain(`${listRequests(task)[0].maxOutputTokens} tokens`);
      expect(listRequests(task)).toHaveLength(4);
    }
  });

  test('a truncated tool call is not run, and its result states the output limit', async () => {
    const cutOff = { name: 'write_file', args: `{"path": "a.txt", "content": "${parts[2]}` };
    const { daemon, listRequests } = await startInMode(
      mode,
      ({ task, step }) =>
        task === 'stubborn' || step === 0
          ? { calls: [requestShell(`echo step ${step}`).calls[0], cutOff], truncated: true }
          : { text: 'done' },
      { model: { max_output_tokens: 3000 } },
    );

    expect(await runToEnd(daemon, 'learns')).toMatchObject({ result: 'done' });
    const results = listRequests('learns')[1].messages.filter(({ role }) => role === 'tool');
    expect(results.map(({ text }) => text).sort()).toEqual([
      expect.stringContaining('output limit of 3000 tokens'),
      'step 0\n',
    ]);
    expect(await runToEnd(daemon, 'stubborn')).toMatchObject({ exit_class: 'output_limit', steps: 4 });
  });

  test('a repeated failing call gets a warning and then ends the run, but polling does not', async () => {
    const { daemon, listRequests } = await startInMode(mode, ({ task, step, last }) => {
      if (task === 'poll')
        return step < 10 ? requestShell('echo x >> count; wc -l < count; exit 1') : { text: 'ready' };
      if (task === 'cycle')
        return step % 2 ? requestShell('echo same') : requestTool('read_file', { path: 'missing' });
      return task === 'heeds' && last.text.includes('loop')
        ? { text: 'blocked' }
        : requestShell('ls missing');
    });

    const stuck = await runToEnd(daemon, 'stuck');
    expect(stuck).toMatchObject({ exit_class: 'loop_detected', tool_calls: 6 });
    expect(stuck.error).toContain('ls missing');
    expect(listRequests('stuck')[3].messages.at(-1).text).toMatch(/loop.*3 times.*ls missing/);
    expect(await runToEnd(daemon, 'heeds')).toMatchObject({ result: 'blocked', tool_calls: 3 });
    expect(await runToEnd(daemon, 'cycle')).toMatchObject({ exit_class: 'loop_detected' });
    const poll = await runToEnd(daemon, 'poll');
    expect(poll).toMatchObject({ result: 'ready', tool_calls: 10 });
    expect(await getDefects(daemon, poll)).toEqual([]);
  });

  test('a file write is serialised with adjacent calls, and other calls stay concurrent', async () => {
    const rounds = 10;
    const { daemon, server } = await startInMode(mode, ({ step }) => {
      const read = { name: 'read_file', args: { path: 'note.txt' } };
      if (step === 0)
        return requestTool('write_file', { path: 'note.txt', content: `version 0.\n${parts[2]}` });
      if (step > rounds) return { text: 'done' };
      const edit = { path: 'note.txt', old_text: `version ${step - 1}.`, new_text: `version ${step}.` };
      const calls = [
        requestShell('sleep 0.02; head -1 note.txt').calls[0],
        { name: 'edit_file', args: edit },
        read,
        // Each of these two waits for the other.
        requestShell(`touch a${step}; until [ -e b${step} ]; do sleep 0.01; done; head -1 note.txt`).calls[0],
        requestShell(`touch b${step}; until [ -e a${step} ]; do sleep 0.01; done; head -1 note.txt`).calls[0],
      ];
      return { calls: calls.map((one, index) => ({ ...one, id: `call_${step}_${index}` })) };
    });

    expect(await runToEnd(daemon, 'edit')).toMatchObject({ result: 'done' });
    const { messages } = server.requests.at(-1);
    const getVersion = (id) =>
      Number(/version (\d+)/.exec(messages.find(({ callId }) => callId === id).text)[1]);
    for (let step = 1; step <= rounds; step++)
      expect([0, 2, 3, 4].map((index) => getVersion(`call_${step}_${index}`))).toEqual([
        step - 1,
        step,
        step,
        step,
      ]);
  });
});

test('an empty reply is never an answer', async () => {
  const { daemon, listRequests } = await startModelDaemon(({ task, last }) => ({
    text: task === 'recovers' && last.text.includes('empty') ? 'the answer' : ' \n',
  }));

  expect(await runToEnd(daemon, 'recovers')).toMatchObject({ result: 'the answer' });
  expect(await runToEnd(daemon, 'silent')).toMatchObject({
    exit_class: 'api_error',
    error: expect.stringContaining('empty'),
  });
  expect(listRequests('silent')).toHaveLength(4);
});

test('a turn that the provider paused is continued', async () => {
  const { daemon } = await startModelDaemon(
    ({ step }) => (step === 0 ? { text: 'First, ', finish: 'pause_turn' } : { text: 'second.' }),
    { protocol: 'anthropic' },
  );
  expect(await runToEnd(daemon, 'task')).toMatchObject({ result: 'First, second.' });
});

test('a model that restarts when asked to continue does not duplicate its answer', async () => {
  const { daemon } = await startModelDaemon(({ step }) =>
    step === 0 ? { text: parts[2].slice(0, 900), truncated: true } : { text: parts[2] },
  );
  expect(await runToEnd(daemon, 'task')).toMatchObject({ result: parts[2] });
});

test('a partial answer survives a crash, and the row shows the step "continuing"', async () => {
  let hasCrashed = false;
  const { daemon, server } = await startModelDaemon(({ step }) =>
    step < 2 ? { text: parts[step], chunks: 9, truncated: true } : { text: parts[2], hang: !hasCrashed },
  );
  const { run_id } = await daemon.startRun('task');
  await expect.poll(() => server.requests.length).toBe(3);
  await daemon.waitForRow({ step: 'continuing' });

  hasCrashed = true;
  await daemon.crashAndRestart();

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: parts.join(''), attempt: 2 });
});

test('a steer fails the calls that are queued behind a write, without running them', async () => {
  const calls = [
    requestShell('sleep 600').calls[0],
    { name: 'write_file', args: { path: 'late.txt', content: 'x' } },
    requestShell('echo after').calls[0],
  ];
  const { daemon, server } = await startModelDaemon(({ step }) =>
    step === 0 ? { calls } : { text: 'stopped' },
  );
  const { run_id } = await daemon.startRun('task');
  await daemon.waitForRow({ kind: 'process' });

  await daemon.post(`/api/runtime/tasks/${run_id}/message`, { message: 'stop' });

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'stopped' });
  const results = server.requests[1].messages.filter(({ role }) => role === 'tool');
  expect(results.filter(({ text }) => text.includes('was not run'))).toHaveLength(2);
});

test('a call that steering messages repeatedly interrupt is not detected as a loop', async () => {
  const { daemon, server } = await startModelDaemon(({ step }) =>
    step < 8 ? requestShell('sleep 600') : { text: 'done' },
  );
  const { run_id, work_id } = await daemon.startRun('task');

  for (let step = 1; step <= 8; step++) {
    await daemon.waitForRow({ id: work_id, steps: step, step: 'acting' });
    await daemon.post(`/api/runtime/tasks/${run_id}/message`, { message: 'Any news?' });
  }

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ result: 'done' });
  expect(JSON.stringify(server.requests.at(-1).messages)).not.toContain('loop');
});

test('a partial answer survives a compaction and a tool call', async () => {
  const replies = [
    { text: parts[0], chunks: 9, truncated: true, usage: { input: 6000, output: 7000 } },
    requestShell('true'),
    { text: parts[2] },
  ];
  const { daemon, server } = await startModelDaemon(
    ({ tools }) => (tools.length === 0 ? { text: 'A report was begun.' } : replies.shift()),
    {
      model: { context_window: 16_000 },
    },
  );

  expect(await runToEnd(daemon, 'task')).toMatchObject({ result: parts[0] + parts[2] });
  expect(server.requests[2].messages).toMatchObject([
    { text: expect.stringContaining(parts[0].slice(-1000)) },
  ]);
});
