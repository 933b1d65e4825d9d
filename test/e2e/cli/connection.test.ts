import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createTempDirectory, startDaemon, runTroupe } from '../../support/daemon.ts';

/** Starts a non-Troupe server that records request headers. */
async function startForeignServer(port = 0) {
  const receivedHeaders = [];
  const server = createServer((request, response) => {
    receivedHeaders.push(request.headers);
    response.end('hello');
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, receivedHeaders, server };
}

test('a local daemon is discovered with no flags, by its data directory, or by its URL alone', async () => {
  const root = createTempDirectory();
  const daemon = await startDaemon({}, { root, dataDir: join(root, 'troupe') });
  const expected = { code: 0, stdout: 'No work items are currently running.\n', stderr: '' };
  const env = { XDG_DATA_HOME: root };
  expect(await runTroupe(['tasks', 'list'], env)).toEqual(expected);
  expect(await runTroupe(['tasks', '--url', `http://localhost:${daemon.port}/`], env)).toEqual(expected);
  const other = await startForeignServer();
  expect(await runTroupe(['tasks', '--data-dir', daemon.dataDir], { TROUPE_URL: other.url })).toEqual(
    expected,
  );
});

test("the local token is sent neither to another URL nor to a server on a crashed daemon's port", async () => {
  const daemon = await startDaemon();
  const env = { TROUPE_DATA_DIR: daemon.dataDir };
  const other = await startForeignServer();
  const elsewhere = await runTroupe(['tasks', 'list', '--url', other.url], env);
  expect(elsewhere).toMatchObject({ code: 1, stderr: expect.stringContaining('pass --token') });

  await daemon.stop('SIGKILL');
  const portReuser = await startForeignServer(daemon.port);
  const crashed = await runTroupe(['tasks', 'list'], env);
  expect(crashed).toMatchObject({ code: 1, stderr: expect.stringContaining('"troupe serve"') });
  expect([...other.receivedHeaders, ...portReuser.receivedHeaders]).toEqual([]);
});

test('a bad token, bad URL, foreign server or stopped daemon gives a one-line error with the fix', async () => {
  const daemon = await startDaemon();
  const other = await startForeignServer();
  const getErrorOutput = async (url, token = 'wrong') => {
    const { code, stdout, stderr } = await runTroupe(['jobs', '--url', url, '--token', token]);
    expect({ code, stdout, lines: stderr.trim().split('\n').length }).toEqual({
      code: 1,
      stdout: '',
      lines: 1,
    });
    return stderr;
  };
  expect(await getErrorOutput(daemon.url)).toMatch(/token is not valid.*data directory/);
  expect(await getErrorOutput(daemon.url, 'two words')).toMatch(/Check --token/);
  expect(await getErrorOutput(`localhost:${daemon.port}`)).toMatch(/It looks like http:/);
  expect(await getErrorOutput(other.url)).toMatch(/Check the URL/);
  await daemon.stop();
  expect(await getErrorOutput(daemon.url)).toMatch(/Cannot reach Troupe.*ECONNREFUSED.*troupe serve/);
});

test('console prints a link that signs in', async () => {
  const daemon = await startDaemon();
  const response = await fetch((await daemon.runCli('console')).stdout.trim(), { redirect: 'manual' });
  expect(response.headers.get('set-cookie')).toContain('HttpOnly');
});

test('a client command loads no runtime, and no package but commander', async () => {
  const daemon = await startDaemon();
  const hooks = join(daemon.root, 'hooks.mjs');
  writeFileSync(
    hooks,
    `import { registerHooks } from 'node:module';
     registerHooks({ load: (url, context, next) => (console.error(url), next(url, context)) });`,
  );
  const { stderr } = await runTroupe(['tasks', 'list', '--data-dir', daemon.dataDir], {
    NODE_OPTIONS: `--import ${hooks}`,
  });
  const files = stderr.split('\n').filter((url) => url.startsWith('file:'));
  expect(files.some((url) => url.endsWith('/cli/commands/tasks.js'))).toBe(true);
  const allowedModules = /\/commander\/|\/dist\/(package\.json\.js|cli\/|http\/(client|discovery)\.js)/;
  expect(files.filter((url) => !allowedModules.test(url))).toEqual([]);
});

test.each(['', 'serve', 'run', 'tasks', 'tasks kill', 'jobs retry', 'logs', 'approvals approve'])(
  '"troupe %s --help" gives examples',
  async (command) => {
    const { code, stdout } = await runTroupe([...command.split(' ').filter(Boolean), '--help']);
    expect(code).toBe(0);
    expect(stdout).toContain(`Examples:\n  troupe ${command}`);
  },
);

test('an unknown subcommand is reported, and does not run the default one', async () => {
  expect(await runTroupe(['tasks', 'kil', 'w1', '--data-dir', createTempDirectory()])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("unknown command 'kil'"),
  });
});

test('--version prints the version', async () => {
  expect(await runTroupe(['--version'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^\d+\.\d+\.\d+\n$/),
  });
});

test('every command, including doctor, reports an unsupported Node version', async () => {
  const runWithNodeVersion = (version, ...args) => {
    const overrideScript = `Object.defineProperty(process.versions, 'node', { value: '${version}' })`;
    return runTroupe(args, {
      NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(overrideScript)}`,
    });
  };
  const stderr = 'troupe: Node 25.9.0 is too old. Install Node 26 or later.\n';

  expect(await runWithNodeVersion('25.9.0', 'doctor', '--data-dir', createTempDirectory())).toEqual({
    code: 1,
    stdout: '',
    stderr,
  });
  expect(await runWithNodeVersion('25.9.0', '--version')).toEqual({ code: 1, stdout: '', stderr });
  for (const version of ['26.0.0', '100.0.0'])
    expect((await runWithNodeVersion(version, '--version')).code).toBe(0);
});
