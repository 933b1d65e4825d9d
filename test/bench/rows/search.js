import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { rgPath } from '@vscode/ripgrep';
import { startDaemon } from '../harness/daemon.js';
import { assertCount, measureCall, sampleAlternately } from '../harness/timing.js';

const FILES_PER_DIRECTORY = 25;
const MATCH_COUNT = 25;
const PATTERN = 'reconcile\\w+\\(';
const SOURCE = 'export const formatInvoice = (invoice) => `${invoice.id}: ${invoice.total}`;\n'.repeat(50);

const runProgram = promisify(execFile);

async function createRepository(root, fileCount) {
  await runProgram('git', ['init', '-q', root]);
  writeFileSync(join(root, '.gitignore'), 'node_modules/\ndist/\n*.log\n');
  for (let index = 0; index < fileCount; index++) {
    const directory = join(
      root,
      `package-${Math.floor(index / 1000)}`,
      `${Math.floor(index / FILES_PER_DIRECTORY)}`,
    );
    if (index % FILES_PER_DIRECTORY === 0) mkdirSync(directory, { recursive: true });
    const call = index % (fileCount / MATCH_COUNT) === 0 ? 'reconcileLedger();\n' : '';
    writeFileSync(join(directory, `module-${index}.js`), SOURCE + call);
  }
}

/** Times `search`, which returns one line for each match. */
async function measureSearch(search) {
  const { ms, value } = await measureCall(search);
  assertCount('matches', value.match(/reconcileLedger/g)?.length, MATCH_COUNT);
  return ms;
}

export async function measure(context) {
  const lines = [];
  for (const fileCount of context.selectSize([5000, 50_000], [100])) {
    const daemon = await startDaemon(context);
    await createRepository(daemon.workspace, fileCount);
    const call = { name: 'search_files', arguments: { pattern: PATTERN } };
    const samples = await sampleAlternately(context.selectSize(21, 1), {
      troupe: () => measureSearch(async () => (await daemon.send('POST', '/mcp/v1/tools/call', call)).text),
      peer: () =>
        measureSearch(
          async () => (await runProgram(rgPath, ['-n', PATTERN, '.'], { cwd: daemon.workspace })).stdout,
        ),
    });
    await daemon.stop();
    const work = `\`search_files\` over HTTP, in ${fileCount.toLocaleString('en')} files`;
    lines.push({ work, unit: 'ms', peerName: '`rg`', ...samples, goal: { within: 1.5 } });
  }
  return lines;
}
