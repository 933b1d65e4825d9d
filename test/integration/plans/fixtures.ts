import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'smol-toml';
import { createToolStep, waitUntil, createTempDirectory } from '../../support/daemon.ts';

export const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@localhost', ...args], {
    cwd,
    encoding: 'utf8',
  }).trim();

export function writeFiles(directory, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text);
  }
}

/** Creates a temporary directory that contains `files`. */
export function createDirectory(files) {
  const directory = createTempDirectory();
  writeFiles(directory, files);
  return directory;
}

/** Creates a repository under the daemon's root, with one commit of `files`. */
export function createRepository({ root }, name, files = {}) {
  const directory = join(root, name);
  writeFiles(directory, { 'README.md': 'base\n', ...files });
  git(directory, 'init', '--quiet', '--initial-branch=main');
  git(directory, 'add', '.');
  git(directory, 'commit', '--quiet', '-m', 'Start');
  return directory;
}

/** A shell command that blocks until `openGate` is called with the same `name`. */
export const waitForGate = ({ root }, name = 'gate') =>
  `until [ -e '${join(root, name)}' ]; do sleep 0.02; done`;
export const openGate = ({ root }, name = 'gate') => writeFileSync(join(root, name), '');

/** Playbook steps. */
export const shellStep = (command) => createToolStep('shell', { command });
export const DONE = { say: 'Done.' };

/** A shell command that checks the first unchecked box of the worker's checklist. */
export const CHECK_NEXT_BOX = `perl -0pi -e 's/- \\[ \\]/- [x]/' $(find . -name STATUS.md)`;

/** Serialises `plan` to a plan.toml in the daemon's root. */
export function writePlan({ root }, plan) {
  writeFiles(root, { 'plan.toml': stringify(plan) });
  return join(root, 'plan.toml');
}

/** Launches `plan`, and returns a client for its routes. */
export async function runPlan(daemon, plan, fields = {}) {
  const { status, body } = await daemon.post('/api/plans', { path: writePlan(daemon, plan), ...fields });
  if (status !== 202) throw new Error(`The plan was refused with ${status}: ${body.error}`);
  const base = `/api/plans/${body.batch_id}`;
  const hasFields = (fields) => (item) =>
    Object.entries(fields).every(([name, value]) => item[name] === value);
  const listAll = (name, field = name) => daemon.listAllPages(`${base}/${name}`, field);
  return {
    ...body,
    branch: `troupe/${body.batch_id}`,
    getView: () => daemon.get(base),
    waitForEnd: () =>
      waitUntil(() => daemon.get(`${base}?wait_ms=1000`).then((view) => view.summary && view), 40_000),
    post: (action, body = {}) => daemon.post(`${base}/${action}`, body),
    listTasks: () => listAll('tasks'),
    getTaskStates: async () =>
      Object.fromEntries((await listAll('tasks')).map(({ id, state }) => [id, state])),
    listAgents: async () => (await listAll('agents')).reverse(),
    listMail: async () => (await listAll('mail', 'deliveries')).reverse(),
    listSupervisorMessages: async () => (await listAll('supervisor/messages', 'messages')).reverse(),
    listEvents: async (type) => (await listAll('events')).filter((event) => !type || event.type === type),
    listActions: async () => (await listAll('events?stream=actions', 'events')).map(({ payload }) => payload),
    /** `waitForTask` and `waitForAgent` wait for an item that has `fields`. */
    waitForTask: (id, fields = {}) =>
      waitUntil(async () => (await listAll('tasks')).find(hasFields({ id, ...fields }))),
    waitForAgent: (fields) => waitUntil(async () => (await listAll('agents')).find(hasFields(fields))),
  };
}
