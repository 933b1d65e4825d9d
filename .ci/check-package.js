// Installs the package outside the checkout, as a user would, and runs it: the daemon, its console, its types
// and the examples in docs/{library,apps,testing}.md. It installs the packed tarball, or with --git this repository's HEAD.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setInterval } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

const checkout = process.cwd();
const project = mkdtempSync(join(tmpdir(), 'troupe-package-'));
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(TROUPE|ANTHROPIC|OPENAI)_/.test(name)),
);
const run = (program, args, cwd = project) =>
  execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });

function install() {
  const pack = () =>
    run('npm', ['pack', '--silent', '--pack-destination', project], checkout).trim().split('\n').at(-1);
  const source = process.argv.includes('--git') ? `git+${pathToFileURL(checkout)}` : `./${pack()}`;
  const manifest = { type: 'module', private: true };
  writeFileSync(join(project, 'package.json'), JSON.stringify(manifest));
  run('npm', ['install', source, 'xstate', 'zod', '@types/node']);
  // npm shares one copy when the versions agree. A project with other versions has two.
  for (const name of ['xstate', 'zod'])
    cpSync(join(project, 'node_modules', name), join(project, 'node_modules/troupe/node_modules', name), {
      recursive: true,
    });
}

const troupe = join(project, 'node_modules/.bin/troupe');

/** Calls `check` with the banner of a daemon, which it then stops. */
async function withDaemon(flags, check) {
  const daemon = spawn(troupe, ['serve', '--port', '0', ...flags], {
    cwd: project,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  try {
    const [banner] = await once(daemon.stdout.setEncoding('utf8'), 'data', {
      signal: AbortSignal.timeout(60_000),
    });
    await check(banner);
  } finally {
    daemon.kill();
    if (daemon.exitCode === null) await once(daemon, 'exit');
  }
}

const checkDaemon = () =>
  withDaemon(['--data-dir', 'data'], async (banner) => {
    const url = /listening on (\S+)/.exec(banner)[1];
    const script = /src="([^"]+)"/.exec(await (await fetch(url)).text())[1];
    assert.equal((await fetch(new URL(script, url))).status, 200, "the console's script is served");
    const body = JSON.parse(run('sh', ['-c', `${/curl .*/.exec(banner)[0]} --silent`]));
    assert.match(body.response, /no language model/i);
    assert.match(run(troupe, ['jobs', '--data-dir', 'data']), /succeeded/);
  });

/** Saves the first TypeScript example of each page, under the name that the page gives it. */
function writeAppExamples() {
  for (const [page, file] of [
    ['apps', 'app.ts'],
    ['testing', 'app.test.ts'],
  ])
    writeFileSync(
      join(project, file),
      /```ts\n(.*?)```/s.exec(readFileSync(join(checkout, `docs/${page}.md`), 'utf8'))[1],
    );
}

const checkApp = () =>
  withDaemon(['--data-dir', 'app-data', '--app', 'app.ts'], async (banner) => {
    const token = readFileSync(join(project, 'app-data/token'), 'utf8').trim();
    const request = async (path, body) => {
      const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
      const init = body && { method: 'POST', body: JSON.stringify(body) };
      const response = await fetch(/listening on (\S+)/.exec(banner)[1] + path, { headers, ...init });
      assert.ok(response.ok, `${path} gave ${response.status}`);
      return response.json();
    };
    const waitUntil = async (path, read) => {
      for await (const signal of setInterval(50, AbortSignal.timeout(60_000))) {
        signal.throwIfAborted();
        const value = read(await request(path));
        if (value) return value;
      }
    };
    const { run_id } = await request('/api/runs', {
      workflow: 'refund',
      input: { complaint: 'Broken.' },
      user: 'ada',
    });
    const { id } = await waitUntil('/api/questions', ({ questions }) => questions[0]);
    await request(`/api/questions/${id}`, { answer: true });
    assert.equal(
      await waitUntil(`/api/runs/${run_id}`, ({ output, error }) => output ?? error),
      'Refunded $20 to ada.',
    );
  });

function checkExamples() {
  const page = readFileSync(join(checkout, 'docs/library.md'), 'utf8');
  for (const [, example] of page.matchAll(/```js\n(.*?)```/gs)) {
    writeFileSync(join(project, 'example.js'), example);
    assert.equal(run(process.execPath, ['example.js']).trim(), /console\.log.*; \/\/ (.*)/.exec(example)[1]);
  }
}

function checkTypes() {
  writeFileSync(
    join(project, 'typed.ts'),
    `import { openTroupe } from 'troupe';
     import { createClient } from 'troupe/client';
     const { jobs } = await createClient({ url: '' }).call('GET /api/jobs');
     const run = await (await openTroupe({ dataDir: '' })).run({ task: '' });
     // @ts-expect-error A run's id is a string.
     export const ids: number[] = [run.id];
     // @ts-expect-error A job's id is a string.
     export const jobIds: number[] = jobs.map((job) => job.job_id);
     import { createTestRuntime } from 'troupe/testing';
     import app from './app.ts';
     const kit = await createTestRuntime({ app });
     // @ts-expect-error The app has no such workflow.
     await kit.startWorkflow('order');
     // @ts-expect-error A complaint is a string.
     const refund = await kit.startWorkflow('refund', { input: { complaint: 1 } });
     // @ts-expect-error The output is a string or null.
     export const receipt: number = await refund.getResult();`,
  );
  const flags =
    '--noEmit --strict --skipLibCheck --module nodenext --target esnext --types node --allowImportingTsExtensions'.split(
      ' ',
    );
  execFileSync(join(checkout, 'node_modules/.bin/tsc'), [...flags, 'typed.ts', 'app.test.ts'], {
    cwd: project,
    stdio: 'inherit',
  });
}

try {
  install();
  writeAppExamples();
  checkTypes();
  checkExamples();
  assert.match(run(process.execPath, ['--test', 'app.test.ts']), /pass 2/);
  await checkDaemon();
  await checkApp();
  console.log('The installed package works.');
} finally {
  rmSync(project, { recursive: true, force: true });
}
