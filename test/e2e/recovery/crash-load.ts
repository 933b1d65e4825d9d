import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { writePlan } from '../../integration/plans/fixtures.ts';
import { ASYNC } from '../../integration/recovery/fixtures.ts';

/* The crash test's clients, operator and model. A job's name is `<kind>-<number>`. */

export const KINDS = [
  ...['command', 'worker', 'children', 'batch', 'steered', 'turn', 'direct'],
  ...['approved', 'denied', 'paused', 'escalated', 'daemonised'],
];

/** Starts a process with a new session, no parent and an empty environment. */
const DAEMONISE = '(env -i setsid sleep 600 >/dev/null 2>&1 &)';

const buildShellArgs = (name) => ({
  command: `${name.startsWith('daemonised') ? `${DAEMONISE}; ` : ''}echo ${name} >> commands; sleep 0.05; echo ${name} >> finished`,
});
const callSpawn = (args) => ({ name: 'sessions_spawn', args });

/** A stateless model: the reply depends only on `messages`. */
export async function reply({ messages }) {
  const task = /escalated-\d+/.exec(messages[0].text)?.[0] ?? messages[0].text;
  const results = messages.filter(({ role }) => role === 'tool').map(({ text }) => text);
  const [kind] = task.split('-');
  const members = ['a', 'b', 'c'].map((suffix) => `leaf-${task}-${suffix}`);
  await sleep(kind === 'steered' || kind === 'paused' ? 80 : 10);

  if (kind === 'turn') return { text: `re ${messages.at(-1).text}` };
  if (kind === 'batch' && results.length === 1)
    return { calls: [callSpawn({ action: 'join', batch_id: JSON.parse(results[0]).batch_id })] };
  if (results.length > 0) return { text: `done ${task}` };
  if (kind === 'batch') return { calls: [callSpawn({ action: 'spawn_batch', tasks: members, lanes: 2 })] };
  if (kind === 'children') return { calls: members.map((task) => callSpawn({ task })) };
  if (kind === 'escalated')
    return { calls: [{ name: 'escalate_to_supervisor', args: { message: `${task}?`, wait: true } }] };
  return { calls: [{ name: 'shell', args: buildShellArgs(task) }] };
}

/** Sends requests to a daemon that may stop at any moment, and records what it acknowledged. */
export class CrashLoad {
  jobs = [];
  steers = [];
  /** The turns of each session. */
  sessions = new Map();
  submittedCount = 0;
  /** The ids of approvals whose decision was acknowledged. */
  decided = new Set();
  /** Runs whose pause was acknowledged, and that have not been sent a resume. */
  paused = new Set();
  pauseCount = 0;
  /** The name of each plan whose worker has no acknowledged answer yet, by batch id. */
  #unansweredPlans = new Map();
  /** Requests that got no response, or 503. They are sent again under the same key. */
  #retries = [];

  constructor(daemon) {
    this.daemon = daemon;
  }

  submit(kind, session) {
    const name = `${kind}-${++this.submittedCount}`;
    const [path, body] = this.#buildRequest(kind, name, session);
    return this.#send(name, path, body, async ({ status, body }) => {
      expect(status, body.error).toBe(202);
      this.jobs.push({ kind, name, id: body.work_id, batchId: body.batch_id });
      if (kind === 'turn') this.sessions.get(session).push(body.work_id);
      if (kind === 'escalated') this.#unansweredPlans.set(body.batch_id, name);
      if (kind === 'paused') await this.#pause(body.work_id);
      if (kind !== 'steered') return;
      await this.#steer(body.run_id, `first-${name}`, 'next');
      await this.#steer(body.run_id, `second-${name}`, 'interrupt');
    });
  }

  retry() {
    return Promise.all(this.#retries.splice(0).map((sendAgain) => sendAgain()));
  }

  /** Answers every approval and question that is open. One whose answer was acknowledged must not be open again. */
  async answerOpenRequests() {
    for (const { id, subject } of (await this.#request('GET', '/api/approvals'))?.body.approvals ?? []) {
      expect(this.decided, 'an acknowledged decision was lost').not.toContain(id);
      const decision = subject.includes('approved') ? 'approve' : 'deny';
      if ((await this.#request('POST', `/api/approvals/${id}`, { decision }))?.status === 200)
        this.decided.add(id);
    }
    for (const [batchId, name] of this.#unansweredPlans) {
      const tasks = await this.#request('GET', `/api/plans/${batchId}/tasks`);
      if (!tasks?.body.tasks[0].question) continue;
      const mail = { to: 'a', message: `answer to ${name}` };
      if ((await this.#request('POST', `/api/plans/${batchId}/mail`, mail))?.status < 300)
        this.#unansweredPlans.delete(batchId);
    }
  }

  async expectPausesToHold() {
    for (const id of this.paused) {
      // A run whose last model call was in flight ends in spite of the pause.
      const { pause_requested, state } = await this.daemon.get(`/api/runtime/tasks/${id}`);
      expect(pause_requested || state === 'succeeded', `the pause of ${id} was lost`).toBe(true);
    }
  }

  /** A resume that was acknowledged and lost leaves its run parked for ever, which fails the test. */
  resumePaused() {
    const ids = [...this.paused];
    this.paused.clear();
    const expectAccepted = ({ status }) => expect([200, 404, 409]).toContain(status);
    return Promise.all(
      ids.map((id) => this.#send(`resume-${id}`, `/api/runtime/tasks/${id}/resume`, {}, expectAccepted)),
    );
  }

  #buildRequest(kind, name, session) {
    switch (kind) {
      case 'turn':
        return [`/api/sessions/${session}/message`, { message: name }];
      case 'direct':
        return ['/mcp/v1/tools/call', { name: 'shell', arguments: buildShellArgs(name) }];
      case 'steered':
      case 'paused':
        return ['/api/runs', { task: name }];
      case 'worker':
        return ['/webhook', { message: name, mode: 'process' }];
      case 'approved':
      case 'denied':
        return ['/webhook', { message: name, agent: 'asks' }];
      case 'escalated': {
        const path = writePlan(
          { root: `${this.daemon.root}/${name}` },
          { tasks: [{ id: 'a', prompt: name }] },
        );
        return ['/api/plans', { path }];
      }
      default:
        return ['/webhook', { message: name }];
    }
  }

  /** Undefined if the daemon is down or shutting down. */
  async #request(...request) {
    const response = await this.daemon.request(...request).catch(() => undefined);
    return response?.status === 503 ? undefined : response;
  }

  async #send(key, path, body, onResponse) {
    const headers = { ...ASYNC.headers, 'x-idempotency-key': key };
    const response = await this.#request('POST', path, body, { headers });
    if (response) await onResponse(response);
    else this.#retries.push(() => this.#send(key, path, body, onResponse));
  }

  #steer(run_id, message, mode) {
    return this.#send(
      message,
      `/api/runtime/tasks/${run_id}/message`,
      { message, mode },
      ({ status, body }) => {
        expect([200, 404, 409]).toContain(status);
        this.steers.push({ run_id, message, delivery_id: body.delivery_id });
      },
    );
  }

  #pause(id) {
    return this.#send(`pause-${id}`, `/api/runtime/tasks/${id}/pause`, {}, ({ status }) => {
      expect([200, 404, 409]).toContain(status);
      if (status !== 200) return;
      this.paused.add(id);
      this.pauseCount++;
    });
  }
}
