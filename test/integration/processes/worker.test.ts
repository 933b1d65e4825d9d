import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { openWorker } from '../../../dist/runtime/models/executors/worker.js';
import { startHeartbeat } from '../../../runtime/models/executors/heartbeat.ts';
import { isAlive } from '../../../runtime/os/processes/identity.ts';
import { createTempDirectory } from './fixtures.ts';

afterEach(() => void vi.unstubAllEnvs().useRealTimers());

async function startWorker(options = {}) {
  const crashes = [];
  const stderrPath = join(createTempDirectory(), 'logs', 'worker.stderr');
  const onCrash = (crash) => crashes.push(crash);
  const worker = await openWorker({ marker: randomUUID(), stderrPath, onCrash, ...options });
  onTestFinished(worker.close);
  return { worker, crashes, stderrPath, id: worker.trace.id };
}

/** Makes the next worker run `script` before its entry point. */
function preloadScript(script) {
  const callFileTool = join(createTempDirectory(), 'preload.cjs');
  writeFileSync(callFileTool, script);
  vi.stubEnv('NODE_OPTIONS', `--require ${callFileTool}`);
}

function callPlaybook(worker, step, options = {}) {
  const request = {
    source: { kind: 'playbook', steps: [step] },
    system: '',
    messages: [{ role: 'user', text: 'Hello' }],
    tools: [],
    purpose: 'step',
    maxOutputTokens: 100,
    idleMs: 60_000,
  };
  return worker.callModel(request, { signal: new AbortController().signal, onDelta() {}, ...options });
}

test('a worker streams a model call and runs file tools, and close removes its process and stderr file', async () => {
  const { worker, crashes, stderrPath, id } = await startWorker();
  let streamed = '';
  const result = await callPlaybook(
    worker,
    { say: 'Hi there' },
    { onDelta: (_, delta) => (streamed += delta) },
  );
  expect([result.message.text, streamed]).toEqual(['Hi there', 'Hi there']);

  const scope = { workspace: createTempDirectory(), hidden: [] };
  const callFileTool = (tool, args) =>
    worker.runFileTool({ tool, args, ...scope }, new AbortController().signal);
  await callFileTool('write_file', { path: 'note', content: 'text' });
  expect(await callFileTool('read_file', { path: 'note' })).toMatchObject({ text: 'text' });
  await expect(callFileTool('read_file', { path: '..' })).rejects.toThrow('outside the workspace');

  await Promise.all([worker.close(), worker.close()]);
  expect([existsSync(`/proc/${id.pid}`), existsSync(stderrPath), crashes]).toEqual([false, false, []]);
});

test("a worker carries its marker and not the daemon's token", async () => {
  vi.stubEnv('TROUPE_TOKEN', 'token');
  const { worker, id } = await startWorker();
  const environment = readFileSync(`/proc/${id.pid}/environ`, 'utf8').split('\0');
  expect(environment.filter((entry) => entry.startsWith('TROUPE_TOKEN='))).toEqual([]);
  expect(environment.find((entry) => entry.startsWith('TROUPE_MARKERS='))).toContain(worker.trace.marker);
});

test('an abort ends one call and leaves the worker serving', async () => {
  const { worker } = await startWorker();
  const controller = new AbortController();
  const call = callPlaybook(worker, { wait_seconds: 600 }, { signal: controller.signal });
  controller.abort();
  expect((await call).kind).toBe('aborted');
  expect((await callPlaybook(worker, { say: 'Next' })).kind).toBe('replied');
});

test('a crash is reported once, with bounded stderr, before the calls in flight settle', async () => {
  preloadScript(
    `process.on('SIGUSR2', () => process.stderr.write('x'.repeat(1e6) + 'last words', () => process.exit(9)))`,
  );
  const { worker, crashes, stderrPath, id } = await startWorker();
  const crashesWhenSettled = callPlaybook(worker, { wait_seconds: 600 }).then(() => crashes.length);
  process.kill(id.pid, 'SIGUSR2');
  expect(await crashesWhenSettled).toBe(1);
  await worker.close();
  const stderrTail = expect.stringMatching(/^x+last words$/);
  expect(crashes).toMatchObject([
    { exitClass: 'process_crash', exitCode: 9, signal: null, stderrPath, stderrTail },
  ]);
  expect(readFileSync(stderrPath, 'utf8')).toMatch(/^x{16384}\n\[\d+ bytes left out\]\nx{16374}last words$/);
});

test('a command and its output survive the worker', async () => {
  const { worker, crashes, stderrPath, id } = await startWorker();
  const cwd = dirname(stderrPath);
  const script = 'until [ -e go ]; do sleep 0.02; done; echo done';
  const command = await worker.startCommand({ command: script, cwd, marker: randomUUID(), secretEnv: [] });
  onTestFinished(() => (command.kill(), command.treeExited));
  process.kill(id.pid, 'SIGKILL');
  await expect.poll(() => crashes).toMatchObject([{ exitClass: 'process_crash', signal: 'SIGKILL' }]);
  writeFileSync(join(cwd, 'go'), '');
  await command.treeExited;
  expect(command.getOutput()).toBe('done\n');
});

test('a worker that exits before it is ready is rejected with its stderr', async () => {
  preloadScript(`console.error('out of order'); process.exit(3)`);
  await expect(startWorker()).rejects.toThrow(/exited with code 3 before it was ready.\nout of order/);
});

test('a worker that cannot be spawned is rejected with the cause', async () => {
  const { execPath } = process;
  onTestFinished(() => void (process.execPath = execPath));
  process.execPath = join(createTempDirectory(), 'absent');
  await expect(startWorker()).rejects.toThrow(/could not be spawned.*ENOENT/);
});

test('a stopped worker blocks neither close nor an aborted call', async () => {
  const { worker, crashes, id } = await startWorker();
  const call = callPlaybook(worker, { wait_seconds: 600 });
  process.kill(id.pid, 'SIGSTOP');
  await worker.close();
  expect([(await call).kind, isAlive(id), crashes]).toEqual(['aborted', false, []]);
});

test('a worker that misses heartbeats for a minute is killed and reported as session_vanished', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const { worker, crashes, id } = await startWorker();
  process.kill(id.pid, 'SIGSTOP');
  const call = callPlaybook(worker, { wait_seconds: 600 });
  vi.advanceTimersByTime(65_000);
  await call;
  expect(crashes).toMatchObject([{ exitClass: 'session_vanished' }]);
  expect(isAlive(id)).toBe(false);
});

test('a worker that answers heartbeats slowly does not time out', async () => {
  vi.useFakeTimers();
  const onSilent = vi.fn();
  const stop = startHeartbeat(() => new Promise((resolve) => setTimeout(resolve, 50_000)), 60_000, onSilent);
  await vi.advanceTimersByTimeAsync(600_000);
  stop();
  expect(onSilent).not.toHaveBeenCalled();
});

test('a worker exits when the daemon is killed', async () => {
  const module = new URL('../../../dist/runtime/models/executors/worker.js', import.meta.url);
  const options = JSON.stringify({ marker: randomUUID(), stderrPath: join(createTempDirectory(), 'stderr') });
  const script = `import('${module}').then((m) => m.openWorker(${options})).then((w) => process.send(w.trace.id))`;
  const daemon = spawn(process.execPath, ['-e', script], { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
  onTestFinished(() => void daemon.kill('SIGKILL'));
  const [id] = await once(daemon, 'message');
  expect(isAlive(id)).toBe(true);
  daemon.kill('SIGKILL');
  await expect.poll(() => isAlive(id)).toBe(false);
});
