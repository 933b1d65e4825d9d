import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { expect, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';

export const MAIN = join(import.meta.dirname, '../../dist/cli/main.js');
export const TOKEN = 'test-token';

/** The environment without anything that would point Troupe at a real provider or daemon. */
export const cleanEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(TROUPE|ANTHROPIC|OPENAI|GEMINI|GOOGLE_GENERATIVE_AI)_/.test(name),
  ),
);

/** Creates a directory that is removed when the test ends. */
export function createTempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'troupe-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/** Runs the `troupe` command, and resolves when it exits. */
export function runTroupe(args, env = {}, stdin) {
  return new Promise((resolve) => {
    const options = { env: { ...cleanEnv, ...env }, maxBuffer: 2 ** 28 };
    const child = execFile(process.execPath, [MAIN, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    if (stdin !== undefined) child.stdin.end(stdin);
  });
}

/** Polls `find` until it returns a truthy value, and returns that value. */
export async function waitUntil(find, timeout = 45_000) {
  let found;
  await expect.poll(async () => (found = await find()), { timeout }).toBeTruthy();
  return found;
}

/** Sends `signal` and a second one, which skips the drain. They differ, since the kernel merges equal ones. */
export function forceStop(child, signal) {
  child.kill(signal);
  child.kill(signal === 'SIGTERM' ? 'SIGINT' : 'SIGTERM');
}

/** Signals a daemon or a node once, and resolves when its drain has begun. `exited` gives the exit code. */
export async function beginDrain(program, signal = 'SIGTERM') {
  const exited = once(program.process, 'exit').then(([code]) => code);
  program.process.kill(signal);
  await waitUntil(() => program.output.includes('shutting down'));
  return { exited };
}

/** A daemon process with its own data directory. It is stopped when the test ends. */
export class Daemon {
  url = '';
  /** Its combined stdout and stderr. */
  output = '';
  process;
  port = 0;

  constructor({ root = createTempDirectory(), dataDir = join(root, 'data'), env = {}, launcher = [] } = {}) {
    Object.assign(this, {
      launcher,
      root,
      dataDir,
      env,
      workspace: join(root, 'workspace'),
      configFile: join(root, 'troupe.toml'),
    });
    mkdirSync(this.workspace, { recursive: true });
    onTestFinished(() => this.stop());
  }

  configure(config) {
    writeFileSync(this.configFile, stringify({ workspace: this.workspace, ...config }));
    return this;
  }

  /** Starts the process. A restart reuses the previous port. */
  async start(...flags) {
    const args = [
      'serve',
      '--port',
      `${this.port}`,
      '--data-dir',
      this.dataDir,
      ...(this.configFile ? ['--config', this.configFile] : []),
      ...flags,
    ];
    const env = { ...cleanEnv, TROUPE_TOKEN: TOKEN, ...this.env };
    const [program, ...before] = [...this.launcher, process.execPath];
    const child = (this.process = spawn(program, [...before, MAIN, ...args], { env }));
    this.output = '';
    await new Promise((resolve, reject) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream.setEncoding('utf8').on('data', (text) => {
          this.output += text;
          if (this.output.includes('Start a job')) resolve();
        });
      }
      child.once('close', () => reject(new Error(`The daemon ended: ${this.output}`)));
    });
    this.url = /listening on (\S+)/.exec(this.output)[1];
    this.port = Number(new URL(this.url).port);
    return this;
  }

  /** Stops it without waiting for the effects in flight. */
  async stop(signal = 'SIGTERM') {
    const child = this.process;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    forceStop(child, signal);
    await once(child, 'exit');
  }

  /** `kill -9`, then a start. */
  async crashAndRestart(...flags) {
    await this.stop('SIGKILL');
    return this.start(...flags);
  }

  async request(method, path, body, { headers, signal, token = TOKEN } = {}) {
    const response = await fetch(this.url + path, {
      method,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        'content-type': 'application/json',
        ...headers,
      },
      body: typeof body === 'string' ? body : JSON.stringify(body),
      signal,
    });
    return { status: response.status, headers: response.headers, body: await response.json() };
  }

  post(path, body = {}, options = {}) {
    return this.request('POST', path, body, options);
  }

  /** The body of a GET that must succeed. */
  async get(path, options = {}) {
    const { status, body } = await this.request('GET', path, undefined, options);
    if (status !== 200) throw new Error(`GET ${path} gave ${status}: ${body.error}`);
    return body;
  }

  /** Concatenates `field` over every page of a listing. */
  async listAllPages(path, field) {
    const items = [];
    while (path) {
      const { body, headers } = await this.request('GET', path);
      items.push(...body[field]);
      path = /<(.+)>/.exec(headers.get('link') ?? '')?.[1];
    }
    return items;
  }

  listRows() {
    return this.listAllPages('/api/runtime/tasks', 'running');
  }

  /** Waits for a live row that has these fields. */
  waitForRow(fields) {
    const matches = (item) => Object.entries(fields).every(([name, value]) => item[name] === value);
    return waitUntil(async () => (await this.listRows()).find(matches));
  }

  async listEvents(id, type) {
    const logged = await this.listAllPages(`/api/runtime/tasks/${id}/events`, 'events');
    return logged.filter((event) => type === undefined || event.type === type);
  }

  /** Starts a parentless run, and returns its `run_id` and `work_id`. */
  async startRun(task, fields = {}) {
    const { status, body } = await this.post('/api/runs', { task, ...fields });
    if (status !== 202) throw new Error(`The run was refused with ${status}: ${body.error}`);
    return body;
  }

  /** Starts the first turn of a new session, and returns its `job_id` and `work_id`. */
  async startTurn(message) {
    const { session_id } = (await this.post('/api/sessions')).body;
    return (await this.post(`/api/sessions/${session_id}/message?mode=async`, { message })).body;
  }

  /** Waits for an item to end, and returns its detail. */
  waitForEnd(id) {
    return waitUntil(async () => {
      const item = await this.get(`/api/runtime/tasks/${id}`);
      return item.ended_at_unix_ms && item;
    });
  }

  runCli(...args) {
    return runTroupe(args, { TROUPE_URL: this.url, TROUPE_TOKEN: TOKEN });
  }

  /** Opens a WebSocket that collects its parsed messages in `messages`. */
  async openSocket(path = '/api/feed', headers = { authorization: `Bearer ${TOKEN}` }) {
    const webSocket = Object.assign(new WebSocket(this.url.replace('http', 'ws') + path, { headers }), {
      messages: [],
    });
    webSocket.on('message', (data) => webSocket.messages.push(JSON.parse(data)));
    await once(webSocket, 'open');
    onTestFinished(() => webSocket.terminate());
    return webSocket;
  }
}

/** `config` is the config file as an object. */
export const startDaemon = (config = {}, options = {}) => new Daemon(options).configure(config).start();

/** A config with one agent for each playbook, under its name. The first is the default. */
export function createPlaybookConfig(stepsByName, agent = { approval: 'auto' }) {
  const entries = Object.entries(stepsByName);
  return {
    default_agent: entries[0][0],
    playbooks: Object.fromEntries(entries.map(([name, steps]) => [name, { steps }])),
    agents: Object.fromEntries(entries.map(([name]) => [name, { model: `playbook/${name}`, ...agent }])),
  };
}

/** A playbook step that calls one tool. */
export const createToolStep = (tool, args) => ({ calls: [{ tool, args }] });
