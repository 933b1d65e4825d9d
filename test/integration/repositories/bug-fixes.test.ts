import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { waitUntil } from '../../support/daemon.ts';
import {
  requestJoin,
  requestShell,
  requestSpawnBatch,
  requestTool,
  startModelDaemon,
} from '../../support/model-daemon.ts';
import { requireProgram } from '../../support/programs.ts';
import { createRepository, git, writeFiles } from '../plans/fixtures.ts';

requireProgram('bwrap');

const MODULES = ['cart', 'invoice', 'ledger'];
const FILES = {
  ...Object.fromEntries(MODULES.map((name) => [`src/${name}.sh`, `sum_${name}() { echo $(($1 - $2)); }\n`])),
  'test.sh': '#!/bin/sh\n. "./src/$1.sh"\n[ "$("sum_$1" 2 3)" = 5 ] && echo "$1 passes"\n',
};

/** The lead delegates one module to each sub-agent, which finds its file, fixes it and runs its test. */
function replyAsCoder({ task, step, last, messages }) {
  if (task === 'Fix the sums.')
    return [() => requestSpawnBatch(MODULES), () => requestJoin(last), () => ({ text: last.text })][step]();
  const path = /src\/\w+\.sh/.exec(messages.find(({ role }) => role === 'tool')?.text)?.[0];
  return [
    requestTool('search_files', { pattern: `sum_${task}\\(` }),
    requestTool('edit_file', { path, old_text: '$1 - $2', new_text: '$1 + $2' }),
    requestShell(`./test.sh ${task}`),
    { text: last.text },
  ][step];
}

test.for([
  ['sandbox', 0],
  ['ask', 1],
])(
  'with approval = %s, two jobs of three sub-agents fix two repositories, with %i approval each',
  async ([approval, approvalsPerJob]) => {
    const { daemon } = await startModelDaemon(replyAsCoder, { agent: { approval } });
    const readUserState = (repository) => ({
      index: git(repository, 'ls-files', '--stage'),
      refs: git(repository, 'for-each-ref')
        .split('\n')
        .filter((line) => !line.includes('refs/heads/troupe/')),
      head: git(repository, 'symbolic-ref', 'HEAD'),
      files: ['README.md', 'notes.txt'].map((name) => readFileSync(join(repository, name), 'utf8')),
    });
    const jobs = await Promise.all(
      [undefined, 'worktree'].map(async (isolation) => {
        const workspace = createRepository(daemon, `repository-${isolation}`, FILES);
        chmodSync(join(workspace, 'test.sh'), 0o755);
        git(workspace, 'commit', '--quiet', '--all', '-m', 'Make the test executable');
        writeFiles(workspace, { 'README.md': 'staged\n' });
        git(workspace, 'add', 'README.md');
        writeFiles(workspace, { 'README.md': 'unstaged\n', 'notes.txt': 'untracked\n' });
        const userState = readUserState(workspace);
        const { body } = await daemon.post('/webhook?mode=async', {
          message: 'Fix the sums.',
          workspace,
          isolation,
        });
        return { id: body.work_id, workspace, isolation, userState };
      }),
    );

    const approvedJobIds = [];
    await waitUntil(async () => {
      const [pending] = (await daemon.get('/api/approvals')).approvals;
      if (pending) {
        approvedJobIds.push(pending.lineage[0].id);
        await daemon.post(`/api/approvals/${pending.id}`, {
          decision: 'approve',
          scope: 'job',
          rules: ['shell(./test.sh *)'],
        });
      }
      return (await daemon.listRows()).length === 0;
    });

    const sourcePaths = MODULES.map((name) => `src/${name}.sh`);
    for (const { id, workspace, isolation, userState } of jobs) {
      expect(approvedJobIds.filter((jobId) => jobId === id)).toHaveLength(approvalsPerJob);
      const { result, worktree } = await daemon.waitForEnd(id);
      expect(JSON.parse(result).completed.map(({ output }) => output)).toEqual(
        MODULES.map((name) => `${name} passes\n`),
      );
      expect(readUserState(workspace)).toEqual(userState);
      const listChanges = (...range) => git(workspace, 'diff', '--name-only', ...range, '--', 'src');
      expect(listChanges()).toBe(isolation ? '' : sourcePaths.join('\n'));
      if (isolation) expect(listChanges(`HEAD...${worktree.branch}`)).toBe(sourcePaths.join('\n'));
    }
    for (const { id } of jobs) {
      const { files } = await daemon.get(`/api/runtime/tasks/${id}/diff`);
      expect(files).toMatchObject(
        sourcePaths.map((path) => ({ path, patch: expect.stringContaining('$1 + $2') })),
      );
    }
  },
);
