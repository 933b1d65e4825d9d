import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import Database from 'better-sqlite3';
import { onTestFinished } from 'vitest';
import { getProcessId } from '../../../runtime/os/processes/identity.ts';
import { createToolStep, waitUntil } from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';

export const shell = (command) => createToolStep('shell', { command });
export const callSpawn = (args) => createToolStep('sessions_spawn', args);
export const ASYNC = { headers: { prefer: 'respond-async' } };

export const isRunning = (pid) => getProcessId(Number(pid)) !== undefined;

/** Returns the lines of the file `name` in the daemon's workspace. */
export function readLines(daemon, name) {
  const path = join(daemon.workspace, name);
  return existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];
}

export const waitForFirstLine = (daemon, name) => waitUntil(() => readLines(daemon, name)[0]);

export const getTranscript = (daemon, id) =>
  daemon.listAllPages(`/api/runtime/tasks/${id}/transcript`, 'messages');

/** Starts a provider that holds each request until the test answers it. `config` uses that provider. */
export async function startManualModel(agent = {}) {
  const held = [];
  const server = await startModelServer({
    protocol: 'openai',
    reply: (request) =>
      new Promise((answer) => held.push({ ...request, task: request.messages[0].text, answer })),
  });
  onTestFinished(() => server.close());
  return {
    server,
    held,
    /** Removes and returns the oldest request whose first message is `task`. */
    async next(task) {
      const request = await waitUntil(() => held.find((request) => request.task === task));
      held.splice(held.indexOf(request), 1);
      return request;
    },
    config: createModelConfig(server, agent),
  };
}

export function createModelConfig(server, agent = {}) {
  const small = {
    context_window: 100_000,
    max_output_tokens: 1000,
    usd_per_mtok_in: 3,
    usd_per_mtok_out: 15,
  };
  return {
    default_agent: 'main',
    providers: { local: { kind: 'openai-compatible', base_url: server.url, models: { small } } },
    agents: { main: { model: 'local/small', approval: 'auto', ...agent } },
  };
}

export function withDatabase({ dataDir }, callback, readonly = false) {
  const db = new Database(join(dataDir, 'troupe.db'), { readonly });
  try {
    return callback(db);
  } finally {
    db.close();
  }
}

export const countRows = (daemon, table) =>
  withDatabase(daemon, (db) => db.prepare(`SELECT count(*) FROM ${table}`).pluck().get(), true);

export function listArchiveFiles({ dataDir }) {
  const directory = join(dataDir, 'archive');
  return existsSync(directory) ? readdirSync(directory).map((file) => join(directory, file)) : [];
}

/** Parses every line of every archive file. */
export const readArchivedLines = (daemon) =>
  listArchiveFiles(daemon).flatMap((file) =>
    gunzipSync(readFileSync(file))
      .toString()
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line)),
  );
