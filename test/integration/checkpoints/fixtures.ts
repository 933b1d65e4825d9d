import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import {
  createPlaybookConfig,
  createTempDirectory,
  createToolStep,
  startDaemon,
  waitUntil,
} from '../../support/daemon.ts';

export const runShell = (cwd, command, input) =>
  execFileSync('bash', ['-ec', command], { cwd, input, encoding: 'utf8', stdio: 'pipe' });

const COMMIT = 'git -c user.name=User -c user.email=user@localhost commit -qm';

/** Creates a repository, and commits the files that `command` makes. */
export function createRepository(command = 'echo a > a.txt; echo b > b.txt') {
  const directory = fs.realpathSync(createTempDirectory());
  runShell(directory, `git init -q; ${command}\ngit add -A; ${COMMIT} first`);
  return directory;
}

/** Maps each path below `directory` to its mode and content. */
export function readTree(directory) {
  return Object.fromEntries(
    fs.readdirSync(directory, { recursive: true, withFileTypes: true }).map((entry) => {
      const path = join(entry.parentPath, entry.name);
      const content = entry.isSymbolicLink()
        ? fs.readlinkSync(path)
        : entry.isFile() && fs.readFileSync(path, 'latin1');
      return [path.slice(directory.length + 1), [fs.lstatSync(path).mode.toString(8), content]];
    }),
  );
}

export const readText = (directory, path) => fs.readFileSync(join(directory, path), 'utf8');
export const waitForFile = (directory, path) => waitUntil(() => fs.existsSync(join(directory, path)));

export const createShellStep = (command, args) => createToolStep('shell', { command, ...args });
export const createWriteStep = (path, content) => createToolStep('write_file', { path, content });

/** Starts a daemon whose default agent runs its task as a command. */
export async function startCheckpointDaemon(playbooks = {}, config = {}) {
  const shell = [createShellStep('eval {{message}}')];
  const daemon = await startDaemon({ ...createPlaybookConfig({ shell, ...playbooks }), ...config });
  const start = async (workspace, task, fields) =>
    (await daemon.startRun(task, { workspace, ...fields })).work_id;
  return {
    daemon,
    start,
    run: async (...args) => (await daemon.waitForEnd(await start(...args))).id,
    getDiff: (id, options) => daemon.get(`/api/runtime/tasks/${id}/diff`, options),
    undo: (id, body, options) => daemon.post(`/api/runtime/tasks/${id}/undo`, body, options),
  };
}

export const listChanges = ({ files }) =>
  files.map(({ status, path, shared }) => `${status} ${path}${shared ? ' (shared)' : ''}`);
