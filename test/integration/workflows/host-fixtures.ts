import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { retryRun } from '../../../runtime/operations/commands/jobs.ts';
import { toDetail } from '../../../runtime/operations/queries/tasks.ts';
import { Runtime } from '../../../runtime/runtime.ts';
import { readSnapshot } from '../../../runtime/work/workflow/record.ts';
import { spawnWorkflow } from '../../../runtime/work/workflow/spawn.ts';

/** Fires each timer at its own time, and those with equal times in the order in which they were set. */
export class ManualClock {
  #time = 0;
  #timers = new Set();

  now = () => this.#time;

  setTimeout = (callback, delayMs) => {
    const timer = { callback, dueAt: this.#time + delayMs };
    this.#timers.add(timer);
    return timer;
  };

  clearTimeout = (timer) => this.#timers.delete(timer);

  increment(milliseconds) {
    const end = this.#time + milliseconds;
    for (let timer; (timer = [...this.#timers].sort((a, b) => a.dueAt - b.dueAt)[0])?.dueAt <= end;) {
      this.#timers.delete(timer);
      this.#time = timer.dueAt;
      timer.callback();
    }
    this.#time = end;
  }
}

/** A promise actor's function that records each call, and settles when the test says so or its signal aborts. */
export function createGate() {
  const calls = [];
  const run = ({ input, signal }) => {
    const call = { input, signal, ...Promise.withResolvers() };
    signal.addEventListener('abort', () => call.reject(signal.reason));
    calls.push(call);
    return call.promise;
  };
  return { calls, run, waitForCalls: (count) => expect.poll(() => calls.length).toBe(count) };
}

/** A runtime in this process, on a simulated clock, that can crash between any two statements of a test. */
export class WorkflowHost {
  clock = new ManualClock();
  #directory = mkdtempSync(join(tmpdir(), 'troupe-workflows-'));
  #generation = 0;

  /** `config` continues the `[limits]` table. */
  static async open(app, config = '') {
    const host = new WorkflowHost();
    onTestFinished(() => host.close());
    writeFileSync(
      join(host.#directory, 'troupe.toml'),
      `workspace = "${host.workspace}"\n[limits]\nshutdown_grace_seconds = 0\n${config}`,
    );
    await host.#open(app);
    return host;
  }

  get workspace() {
    return join(this.#directory, 'workspace');
  }

  get #dataDir() {
    return join(this.#directory, String(this.#generation));
  }

  async #open(app, options) {
    this.app = app;
    const configFile = join(this.#directory, 'troupe.toml');
    this.runtime = await Runtime.open({ dataDir: this.#dataDir, configFile, app, clock: this.clock });
    await this.runtime.start(options);
  }

  /** Continues from a copy of the committed data, so whatever was not committed is lost. */
  async crash(app = this.app, options) {
    const source = this.#dataDir;
    this.#generation++;
    cpSync(source, this.#dataDir, { recursive: true, filter: (path) => !/reserve|lock|-shm$/.test(path) });
    for (const work of this.runtime.tree.listAll()) void work.suspend();
    await this.runtime.close({ force: true });
    rmSync(source, { recursive: true });
    await this.#open(app, options);
  }

  async restart(app = this.app) {
    await this.runtime.close();
    await this.#open(app);
  }

  async close() {
    await this.runtime?.close({ force: true });
    rmSync(this.#directory, { recursive: true, force: true });
  }

  async start(workflow, request = {}, options = {}) {
    const work = spawnWorkflow(this.runtime, { workflow, ...request }, options);
    work.start();
    await this.runtime.store.committed();
    return work.id;
  }

  async send(id, event) {
    const outcome = this.runtime.tree.get(id).sendEvent(event);
    await this.runtime.store.committed();
    return outcome;
  }

  async advance(milliseconds) {
    this.clock.increment(milliseconds);
    await this.runtime.store.committed();
  }

  async retry(id) {
    retryRun(this.runtime, this.runtime.records.get(id));
    await this.runtime.store.committed();
  }

  getDetail = (id) => toDetail(this.runtime, this.runtime.records.get(id));

  getSnapshot = (id) => readSnapshot(this.runtime, this.runtime.records.get(id));

  listChildren = (id) =>
    [...this.runtime.records.selectWhere('parent = ? ORDER BY id', id)].map((record) =>
      toDetail(this.runtime, record),
    );

  listLive = (kind) => [...this.runtime.tree.listLive()].filter((work) => work.is(kind));

  async waitForEnd(id) {
    await this.runtime.tree.get(id)?.waitForEnd();
    await this.runtime.store.committed();
    return this.getDetail(id);
  }

  /** Resolves with the first live item of `kind` that is parked. */
  async waitForParked(kind) {
    const find = () => this.listLive(kind).find((work) => work.parkedOn);
    await expect.poll(() => Boolean(find())).toBe(true);
    await this.runtime.store.committed();
    return find();
  }
}
