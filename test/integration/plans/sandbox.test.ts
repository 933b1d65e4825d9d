import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  createToolStep,
  createPlaybookConfig,
  createTempDirectory,
  startDaemon,
} from '../../support/daemon.ts';
import { DONE, git, createRepository, runPlan, shellStep, CHECK_NEXT_BOX, writeFiles } from './fixtures.ts';

const write = (path, content) => createToolStep('write_file', { path, content });
const WRITE_TASK = { id: 'write', prompt: 'Work.' };

/** A daemon whose `ask` worker writes `check.sh`, which creates `marker` outside the workspace if it can. */
async function startWithScript(...steps) {
  const marker = join(createTempDirectory(), 'marker');
  const worker = [write('check.sh', `touch '${marker}' 2>/dev/null\necho checked\n`), ...steps, DONE];
  return { marker, daemon: await startDaemon(createPlaybookConfig({ worker }, { approval: 'ask' })) };
}

test.each([true, false])(
  'verify and later shell tasks run what an ask worker wrote in the sandbox (git: %s)',
  async (hasGit) => {
    const { daemon, marker } = await startWithScript();
    const plan = await runPlan(daemon, {
      ...(hasGit && { repo: createRepository(daemon, 'repo') }),
      verify: 'test $TROUPE_TASK = before || sh check.sh',
      tasks: [
        { id: 'before', command: `touch '${marker}-before'` },
        { ...WRITE_TASK, depends_on: ['before'] },
        { id: 'after', command: 'sh check.sh', depends_on: ['write'] },
      ],
    });
    expect((await plan.waitForEnd()).summary).toBe('3 succeeded.');
    expect([marker, `${marker}-before`].map(existsSync)).toEqual([false, true]);
  },
);

test('a command that fails in the sandbox names the plan.toml key that disables it', async () => {
  const { daemon, marker } = await startWithScript();
  const tasks = [WRITE_TASK, { id: 'after', command: `touch '${marker}'`, depends_on: ['write'] }];
  const confined = await runPlan(daemon, { tasks });
  const { error } = await confined.waitForTask('after', { state: 'failed' });
  expect(error).toContain('sandbox = false in plan.toml');
  expect(error.match(/sandbox = \{/g)).toHaveLength(1);
  const unconfined = await runPlan(daemon, { sandbox: false, tasks });
  expect((await unconfined.waitForEnd()).state).toBe('succeeded');
  expect(existsSync(marker)).toBe(true);
});

test('a git filter that runs what an ask worker wrote is sandboxed, and still filters', async () => {
  const name = "it's $(a) 100%.txt";
  const { daemon, marker } = await startWithScript(write(name, 'text\n'));
  const repo = createRepository(daemon, 'repo');
  git(repo, 'config', 'filter.stamp.clean', "sh check.sh; printf '%%s\\n' %f; cat");
  writeFileSync(join(repo, '.git/info/attributes'), '*.txt filter=stamp\n');
  const plan = await runPlan(daemon, { repo, tasks: [WRITE_TASK] });
  expect((await plan.waitForEnd()).state).toBe('succeeded');
  expect(git(repo, 'show', `${plan.branch}:${name}`)).toBe(`checked\n${name}\ntext`);
  expect(existsSync(marker)).toBe(false);
});

test("the config of a sandboxed worker's nested repository is never used", async () => {
  const marker = join(createTempDirectory(), 'marker');
  const command = `git init -q lib && cd lib && git config filter.x.clean "touch ${marker}; cat" && echo '* filter=x' > .gitattributes`;
  const config = createPlaybookConfig(
    { worker: [shellStep(command), DONE], judge: [{ say: 'Verdict: APPROVE' }] },
    { approval: 'auto', sandbox: true },
  );
  const daemon = await startDaemon(config);
  const repo = createRepository(daemon, 'repo');
  git(repo, 'update-index', '--add', '--cacheinfo', '160000', git(repo, 'rev-parse', 'HEAD'), 'lib');
  git(repo, 'commit', '--quiet', '-m', 'Add a gitlink');
  const plan = await runPlan(daemon, { repo, reviewer: 'judge', tasks: [{ ...WRITE_TASK, review: 2 }] });
  expect((await plan.waitForTask('write', { parked_on: 'conflict' })).conflict.reason).toContain(
    'not checked out as one',
  );
  expect(existsSync(marker)).toBe(false);
});

test("a sandboxed worker and verify use git and the task's other worktrees from a subdirectory", async () => {
  const command =
    'git log -1 --format=%s > subject; test ! -e ../../web/README.md || cat ../../web/README.md > copy';
  const daemon = await startDaemon(
    createPlaybookConfig(
      { worker: [shellStep(`${command}; ${CHECK_NEXT_BOX}`), DONE] },
      { approval: 'auto', sandbox: true },
    ),
  );
  const [api, web] = ['api', 'web'].map((name) => createRepository(daemon, name, { 'pkg/x': '' }));
  writeFiles(daemon.root, {
    'tasks/T-1/PROMPT.md':
      '# T-1: Both\n\n### Step 1: One\n#### Segment: web\n- [ ] a\n#### Segment: api\n- [ ] b\n',
  });
  const repos = { api: join(api, 'pkg'), web: join(web, 'pkg') };
  const plan = await runPlan(daemon, {
    repos,
    repo: 'api',
    packets: 'tasks',
    verify: 'git diff --quiet HEAD',
  });
  expect((await plan.waitForEnd()).summary).toBe('1 succeeded.');
  expect(['subject', 'copy'].map((name) => git(api, 'show', `${plan.branch}:pkg/${name}`))).toEqual([
    'Start',
    'base',
  ]);
});
