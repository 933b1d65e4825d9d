import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { requireProgram } from '../../support/programs.ts';
import { runCommand, createTempDirectory, startTestCommand, createUniqueSleep } from './fixtures.ts';

function createSandboxSpec(hidden = []) {
  const cwd = createTempDirectory();
  return { cwd, sandbox: { hidden: hidden.map((path) => join(cwd, path)) } };
}

describe('in the sandbox', () => {
  requireProgram('bwrap');

  test('only the workspace can be changed, and /tmp is private', async () => {
    const spec = createSandboxSpec();
    const [outside, inTmp] = [createTempDirectory('/var/tmp'), createTempDirectory('/tmp')];
    const { output } = await runCommand(
      `touch mine ${outside}/file; mkdir ${inTmp} && touch ${inTmp}/file && echo ok`,
      spec,
    );
    expect(output).toMatch(/No such file or directory\nok\n$/);
    expect([spec.cwd, outside, inTmp].map((directory) => readdirSync(directory))).toEqual([['mine'], [], []]);
  });

  test('hidden directories and files cannot be read, changed or moved, even in the workspace', async () => {
    const spec = createSandboxSpec(['a/data', 'config.toml', 'absent']);
    const outside = createTempDirectory('/var/tmp');
    spec.sandbox.hidden.push(outside);
    mkdirSync(join(spec.cwd, 'a/data'), { recursive: true });
    const files = [join(spec.cwd, 'a/data/token'), join(spec.cwd, 'config.toml'), join(outside, 'token')];
    for (const file of files) writeFileSync(file, 'secret');

    const script = `cat ${files.join(' ')}; tee ${files.join(' ')}; mv a b; rm config.toml; touch a/new`;
    expect((await runCommand(script, spec)).output).not.toContain('secret');
    expect(files.map((file) => readFileSync(file, 'utf8'))).toEqual(['secret', 'secret', 'secret']);
    expect(existsSync(join(spec.cwd, 'a/new'))).toBe(true);
  });

  test('a command has no capabilities, and does not see the daemon', async () => {
    const { output } = await runCommand(
      `grep CapEff /proc/self/status; test -e /proc/${process.pid}; echo $?`,
      createSandboxSpec(),
    );
    expect(output).toMatch(/^CapEff:\s+0+\n1\n$/);
  });

  test('a kill allows the grace period, then kills a process with no session, parent or environment', async () => {
    const { sleep, count, waitForCount } = createUniqueSleep();
    const script = `trap 'echo tidied; exit' TERM; (env -i setsid sh -c 'trap "" TERM; ${sleep} &' &); sleep 99 & wait`;
    const command = await startTestCommand(script, createSandboxSpec());
    await waitForCount(1);
    command.kill();
    await command.treeExited;
    expect(count()).toBe(0);
    expect(command.getOutput()).toContain('tidied');
  });

  test('background processes end with their command', async () => {
    const { sleep, count } = createUniqueSleep();
    const command = await startTestCommand(`env -i setsid ${sleep} & exit 4`, createSandboxSpec());
    await command.treeExited;
    expect([(await command.exited).code, count()]).toEqual([4, 0]);
  });

  test('a command dies with the daemon', async () => {
    const { sleep, waitForCount } = createUniqueSleep();
    const spec = { ...createSandboxSpec(), command: sleep, marker: sleep, secretEnv: [] };
    const module = new URL('../../../dist/runtime/os/processes/command.js', import.meta.url);
    const script = `import('${module}').then(({ startCommand }) => startCommand(${JSON.stringify(spec)}))`;
    const daemon = spawn(process.execPath, ['-e', script], { stdio: 'inherit' });
    onTestFinished(() => void daemon.kill('SIGKILL'));
    await waitForCount(1);
    daemon.kill('SIGKILL');
    await waitForCount(0);
  });
});

test('a command is rejected, and not run unsandboxed, when bubblewrap is missing or fails', async () => {
  const bin = createTempDirectory();
  const spec = { ...createSandboxSpec(), env: { PATH: bin } };
  await expect(startTestCommand('echo > ran', spec)).rejects.toThrow(/bubblewrap.*not on the PATH/);
  writeFileSync(join(bin, 'bwrap'), '#!/bin/sh\necho "bwrap: no namespaces here" >&2; exit 1', {
    mode: 0o755,
  });
  await expect(startTestCommand('echo > ran', spec)).rejects.toThrow(/bubblewrap.*no namespaces here/);
  expect(readdirSync(spec.cwd)).toEqual([]);
});
