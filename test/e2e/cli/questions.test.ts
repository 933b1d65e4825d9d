import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { QUESTION_CONFIG, waitForQuestions } from '../../integration/questions/fixtures.ts';
import { cleanEnv, MAIN, startDaemon, TOKEN, waitUntil } from '../../support/daemon.ts';
import { spawnCli } from './fixtures.ts';

test('a waiting run and "questions list" show a question, which "questions answer" and a chat answer', async () => {
  const daemon = await startDaemon(QUESTION_CONFIG);
  const run = spawnCli(daemon, 'run', 'Which\x1b[2J colour?', '--agent', 'delegate');
  const [, id] = await waitUntil(() => /troupe questions answer (w\d+) ANSWER/.exec(run.stderr));
  const rendered = '  │ Which\\u001b[2J colour?\n  │   1. red\n  │   2. green\n  │   3. blue\n';
  expect(run.stderr).toContain(rendered);
  expect((await daemon.runCli('questions', 'list')).stdout).toContain(rendered);
  expect((await daemon.runCli('questions', 'answer', id, '3')).stdout).toBe(`Answered ${id}: blue\n`);
  expect(await run.code).toBe(0);

  const chat = spawnCli(daemon, 'chat');
  chat.child.stdin.write('Which colour?\n');
  await waitUntil(() => chat.stderr.includes('Type the answer'));
  chat.child.stdin.end('mauve\nGreen\n');
  await chat.code;
  expect(chat.stderr).toContain("does not satisfy the question's schema");
  expect(chat.stdout).toBe('Answer: green\n');
});

/** Runs `troupe` on a pseudo-terminal. */
function spawnInTerminal(daemon, args) {
  const env = { ...cleanEnv, TROUPE_URL: daemon.url, TROUPE_TOKEN: TOKEN, SHELL: '/bin/sh' };
  const child = spawn('script', ['-qec', `exec '${process.execPath}' '${MAIN}' ${args}`, '/dev/null'], {
    env,
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (output += text));
  return {
    code: once(child, 'close').then(([code]) => code),
    type: (text) => child.stdin.write(text),
    waitForOutput: (pattern) => expect.poll(() => output, { timeout: 45_000 }).toMatch(pattern),
  };
}

test.runIf(process.platform === 'linux')(
  'in a terminal, a run prompts for approvals and questions, and ignores what was typed before',
  async () => {
    const daemon = await startDaemon(QUESTION_CONFIG);
    const run = spawnInTerminal(daemon, 'run Go --agent build');
    run.type('n\n');
    await run.waitForOutput(/│ echo built[^]*Approve w\d+\? /);
    run.type('y\r');
    await run.waitForOutput(/Approved[^]*│ built[^]*Answer w\d+: /);
    run.type('mauve\r');
    await run.waitForOutput(/allowed values[^]*Answer w\d+: /);
    run.type('1\r');
    await run.waitForOutput('Answer: red');
    expect(await run.code).toBe(0);

    const denied = spawnInTerminal(daemon, 'run Go --agent build');
    await denied.waitForOutput(/a: save the rules[^]*Approve w\d+\? /);
    denied.type('no, not today\r');
    await denied.waitForOutput(/│ An operator denied this call: not today[^]*Answer w\d+: /);
    denied.type('red\r');
    expect(await denied.code).toBe(0);

    const second = spawnInTerminal(daemon, 'run Go --agent twice');
    const [first, last] = await waitForQuestions(daemon, 2);
    await second.waitForOutput(`Answer ${first.id}: `);
    await daemon.post(`/api/questions/${first.id}`, { answer: 'Elsewhere.' });
    await second.waitForOutput(new RegExp(`answered elsewhere[^]*Answer ${last.id}: `));
    second.type('\x03');
    expect(await second.code).toBe(130);
    expect(await waitForQuestions(daemon)).toEqual([last]);
  },
);
