import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { getProcessId } from '../../../runtime/os/processes/identity.ts';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

const SCRIPTED_AGENT = fileURLToPath(new URL('scripted-agent.js', import.meta.url));

export const createScriptedAgent = (...flags) => ({ acp: [process.execPath, SCRIPTED_AGENT, ...flags] });

export const startAcpDaemon = (coder, config = {}, options = {}) =>
  startDaemon({ agents: { coder }, ...config }, options);

/** Starts a daemon whose default agent delegates `task` to the agent `coder`. */
export function startWithParentAgent(parent, task, coder = { ...createScriptedAgent(), approval: 'auto' }) {
  const config = createPlaybookConfig(
    { main: [createToolStep('sessions_spawn', { task, agent: 'coder' }), { say: 'Asked.' }] },
    parent,
  );
  return startDaemon({ ...config, agents: { ...config.agents, coder } });
}

/** Waits until the scripted agent has received `count` requests, and returns all of them. */
export const waitForRequests = (daemon, count) =>
  waitUntil(() => {
    const file = join(daemon.workspace, 'heard.jsonl');
    const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
    return lines.length >= count && lines.map((line) => JSON.parse(line));
  });

export const listPayloads = async (daemon, id, type) =>
  (await daemon.listEvents(id, type)).map(({ payload }) => payload);
export const waitForEvent = (daemon, id, type) =>
  waitUntil(async () => (await listPayloads(daemon, id, type))[0]);
export const waitForApproval = (daemon) =>
  waitUntil(async () => (await daemon.get('/api/approvals')).approvals[0]);
export const steerRun = (daemon, id, message) =>
  daemon.post(`/api/runtime/tasks/${id}/message?wait=delivered`, { message });
export const isRunning = (pid) => Boolean(getProcessId(pid));
