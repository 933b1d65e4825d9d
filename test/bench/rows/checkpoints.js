import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createPlaybookConfig, startDaemon } from '../harness/daemon.js';
import { assertCount, measureMs, sampleAlternately } from '../harness/timing.js';

const FILES_PER_DIRECTORY = 20;
const READ_COUNT = 20;
const runGit = (cwd, ...args) => promisify(execFile)('git', args, { cwd });
const createStep = (tool, args) => ({ calls: [{ tool, args }] });

const PLAYBOOKS = createPlaybookConfig({
  writer: [createStep('shell', { command: 'echo edit >> src/0/0.js' })],
  reader: Array.from({ length: READ_COUNT }, () => createStep('read_file', { path: 'src/0/1.js' })),
});

async function createRepository(context, fileCount) {
  const root = context.createTempDirectory();
  for (let index = 0; index < fileCount; index++) {
    const directory = join(root, 'src', `${Math.floor(index / FILES_PER_DIRECTORY)}`);
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, `${index}.js`), `export const value${index} = ${index};\n`.repeat(60));
  }
  // Git reads the content of a file that is as new as its index, which would slow down both sides.
  await sleep(1200);
  await runGit(root, 'init', '--quiet');
  await runGit(root, 'add', '--all');
  await runGit(
    root,
    '-c',
    'gc.auto=0',
    '-c',
    'user.name=Bench',
    '-c',
    'user.email=bench@localhost',
    'commit',
    '-qm',
    'First',
  );
  return root;
}

export async function measure(context) {
  const enabled = await startDaemon(context, PLAYBOOKS);
  const disabled = await startDaemon(context, { ...PLAYBOOKS, checkpoints: { workspaces: 'none' } });
  const lines = [];
  for (const fileCount of context.selectSize([5000, 50_000], [300])) {
    const workspace = await createRepository(context, fileCount);
    const measureJob = (daemon, agent) =>
      measureMs(() => daemon.post('/webhook', { message: 'Go', agent, workspace }));
    const firstMs = await measureJob(enabled, 'writer');
    const samples = await sampleAlternately(context.selectSize(21, 1), {
      // A command takes one checkpoint before it and one after it.
      checkpoint: async () =>
        ((await measureJob(enabled, 'writer')) - (await measureJob(disabled, 'writer'))) / 2,
      status: () => measureMs(() => runGit(workspace, 'status', '--porcelain')),
      read: async () => (await measureJob(enabled, 'reader')) / READ_COUNT,
      plainRead: async () => (await measureJob(disabled, 'reader')) / READ_COUNT,
    });

    await measureJob(enabled, 'writer');
    const { rows } = await enabled.get('/api/runtime/history?limit=1');
    assertCount('changed files', (await enabled.get(`/api/runtime/tasks/${rows[0].id}/diff`)).total, 1);

    const size = `${fileCount.toLocaleString('en-US')} files`;
    lines.push(
      { work: `The first command, ${size}`, unit: 'ms', troupe: firstMs },
      {
        work: `A checkpoint, ${size}`,
        unit: 'ms',
        troupe: samples.checkpoint,
        peerName: 'git status',
        peer: samples.status,
        goal: { within: 2 },
      },
      {
        work: `A step that reads, ${size}`,
        unit: 'ms',
        troupe: samples.read,
        peerName: 'Checkpoints off',
        peer: samples.plainRead,
        goal: { within: 1.1 },
      },
    );
  }
  return lines;
}
