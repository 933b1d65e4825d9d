import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createRepository, git, shellStep } from '../../integration/plans/fixtures.ts';
import { createPlaybookConfig, createTempDirectory, runTroupe, startDaemon } from '../../support/daemon.ts';
import { spawnCli } from './fixtures.ts';

test('run and chat work in the directory of -C, or in a worktree of it', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({ main: [shellStep('pwd | tee output.txt'), { say: '{{result}}' }] }),
  );
  const repository = createRepository(daemon, 'repository');
  const { stderr } = await daemon.runCli('run', '-C', relative('.', repository), '--worktree', 'task');
  const [, branch] = /Its changes are on (\S+)\. /.exec(stderr);
  expect(git(repository, 'diff', '--name-only', `HEAD...${branch}`)).toBe('output.txt');
  expect(existsSync(join(repository, 'output.txt'))).toBe(false);

  const chat = spawnCli(daemon, 'chat', '-C', repository);
  chat.child.stdin.end('task\n');
  expect([await chat.code, readFileSync(join(repository, 'output.txt'), 'utf8')]).toEqual([
    0,
    `${repository}\n`,
  ]);
});

test('init writes a valid config and app for an API key, and replaces no file', async () => {
  const dataDir = join(createTempDirectory(), 'data');
  const env = { ANTHROPIC_API_KEY: 'secret-key' };
  const args = ['init', '--data-dir', dataDir, '--app', join(dataDir, '../app.ts')];
  expect((await runTroupe(args, env)).stdout).toMatch(/Model: anthropic\/\S+, from ANTHROPIC_API_KEY/);
  expect(readFileSync(join(dataDir, 'troupe.toml'), 'utf8')).not.toContain('secret-key');
  expect((await runTroupe(['config', 'check', '--data-dir', dataDir], env)).stdout).toContain(
    'main, reviewer',
  );
  expect(await runTroupe(args, env)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already exists'),
  });
});

test('init finds a local server, and asks for approval where the sandbox does not work', async () => {
  const models = { object: 'list', data: [{ id: 'nomic-embed-text:latest' }, { id: 'qwen3:8b' }] };
  const server = createServer(({ url }, response) =>
    response.end(url === '/v1/models' ? JSON.stringify(models) : '<html>'),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const host = `127.0.0.1:${server.address().port}`;
  const dataDir = createTempDirectory();

  const refused = await runTroupe(['init', '--data-dir', dataDir, '--base-url', `http://${host}`]);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('not a list of models')]);
  const { stdout } = await runTroupe(['init', '--data-dir', dataDir, '--json'], {
    OLLAMA_HOST: host,
    PATH: dataDir,
  });
  expect(JSON.parse(stdout)).toMatchObject({ model: 'ollama/qwen3:8b', sandbox: false });
  expect(readFileSync(join(dataDir, 'troupe.toml'), 'utf8')).toContain('approval = "ask"');
  expect((await runTroupe(['config', 'check', '--data-dir', dataDir])).code).toBe(0);
});
