import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'smol-toml';
import type { App } from '../app.ts';
import { Mode } from '../config/schema.ts';
import { Runtime } from '../runtime.ts';
import { isWorkflow } from '../work/workflow/record.ts';
import { assertKnownNames, mockActors, mockTools } from './mocks.ts';
import { createScriptedExecutors } from './scripted-models.ts';
import { TestClock } from './test-clock.ts';
import type { TestOptions } from './types.ts';

/** Some work continues on `setImmediate` with no effect in flight, so one quiet iteration proves nothing. */
const IDLE_ITERATIONS = 3;

export interface CrashPlan {
  /** The runtime crashes when it is about to make the commit after this one. */
  afterCommit: number;
  /** Returns the answer to the question of a step that the crash interrupted. */
  decideOutcome(actor: string): unknown;
  /** Set at the crash: a description of each item that was live. */
  liveWork?: string[];
}

/** A succession of runtimes over one in-memory database. Each begins with what the previous one had committed. */
export class Simulation {
  readonly clock: TestClock;
  readonly timeoutMs: number;
  /** The commits so far, without those of a start-up. */
  commitCount = 0;
  private crashCount = 0;
  /** The ids of the roots that the test has started. */
  readonly runIds: number[] = [];
  /** Unusable while `#restarting` is set. */
  runtime!: Runtime;

  readonly #directory: string;
  #app: App;
  #restarting: Promise<void> | undefined;
  #activityCount = 0;
  #isClosed = false;

  private constructor(
    private readonly options: TestOptions,
    private readonly crashPlan?: CrashPlan,
  ) {
    const { app, now = Date.now(), timeoutMs = 30_000 } = options;
    this.clock = new TestClock(Number(now));
    this.timeoutMs = timeoutMs;
    this.#app = this.#mockApp(app);
    this.#directory = mkdtempSync(join(tmpdir(), 'troupe-test-'));
  }

  static async open(options: TestOptions, crashPlan?: CrashPlan): Promise<Simulation> {
    const simulation = new Simulation(options, crashPlan);
    try {
      writeFileSync(simulation.#configFile, stringify(options.config ?? {}));
      await simulation.#start();
      return simulation;
    } catch (error) {
      await simulation.close();
      throw error;
    }
  }

  get hasPlannedCrashOccurred(): boolean {
    return this.crashPlan?.liveWork !== undefined;
  }

  #mockApp(app: App): App {
    return { ...app, workflows: mockActors(app.workflows, this.options.actors ?? {}, this.clock) };
  }

  #crashIfPlanned(): void {
    const { crashPlan } = this;
    if (crashPlan?.afterCommit !== this.commitCount || this.hasPlannedCrashOccurred || this.#isClosed) return;
    crashPlan.liveWork = Array.from(this.runtime.records.selectWhere('ended_at IS NULL'), (record) =>
      isWorkflow(record) ? `${record.name} in state ${JSON.stringify(record.progress.value)}` : record.name,
    );
    // `waitUntilIdle` reports a failure of the restart.
    this.crash().catch(() => {});
  }

  get #configFile(): string {
    return join(this.#directory, 'troupe.toml');
  }

  async #start(image?: Buffer): Promise<void> {
    const { models = {}, tools = {} } = this.options;
    const { clock, crashCount } = this;
    let hasStarted = false;
    const shouldCommit = () => {
      if (hasStarted && this.crashCount === crashCount) this.#crashIfPlanned();
      if (this.crashCount !== crashCount) return false;
      if (hasStarted) this.commitCount++;
      return true;
    };
    const dataDir = join(this.#directory, 'data');
    const runtime = (this.runtime = await Runtime.open(
      {
        dataDir,
        configFile: this.#configFile,
        app: this.#app,
        clock,
      },
      { image, shouldCommit },
    ));
    assertKnownNames('models', models, runtime.settings.agents.keys());
    runtime.tools = mockTools(runtime.tools, tools, clock);
    const executors = createScriptedExecutors(models, clock);
    for (const mode of Mode.options) runtime.executors.set(mode, executors);
    runtime.tree.changeListeners.add(() => this.#activityCount++);
    await runtime.start();
    await runtime.store.tryCommit();
    hasStarted = true;
  }

  /** Discards what is not committed, aborts the effects in flight, and starts another runtime. */
  crash(app?: App): Promise<void> {
    if (app) this.#app = this.#mockApp(app);
    const { runtime } = this;
    const image = runtime.store.db.serialize();
    this.crashCount++;
    for (const work of runtime.tree.listAll()) void work.suspend();
    const restart = async () => {
      await runtime.close({ force: true });
      await this.#start(image);
      this.#restarting = undefined;
    };
    return (this.#restarting = restart());
  }

  /** Applies `change`, again if a crash lost it, and resolves when the runtime is idle. */
  async commit<Result>(change: (runtime: Runtime) => Result | Promise<Result>): Promise<Result> {
    for (;;) {
      await this.waitUntilIdle();
      const { runtime, crashCount } = this;
      const result = await change(runtime);
      if (!(await runtime.store.tryCommit()) && this.crashCount !== crashCount) continue;
      await this.waitUntilIdle();
      return result;
    }
  }

  /** Resolves when nothing can happen until the test acts or the clock moves. */
  async waitUntilIdle(): Promise<void> {
    const deadline = performance.now() + this.timeoutMs;
    for (let idleCount = 0; idleCount < IDLE_ITERATIONS;) {
      if (this.#isClosed) throw new Error('The test runtime is closed.');
      const countBefore = this.#activityCount + this.commitCount + this.crashCount;
      await setImmediate();
      await this.#restarting;
      const isQuiet = this.#activityCount + this.commitCount + this.crashCount === countBefore;
      const busy = this.runtime.tree
        .listLive()
        .filter((work) => work.hasEffectInFlight || work.phase === 'cancelling')
        .toArray();
      if (performance.now() > deadline) {
        const names = busy.map(({ id, record }) => `w${id} (${record.name})`).join(', ');
        throw new Error(
          `The runtime is still busy after timeoutMs (${this.timeoutMs}): ${names || 'a workflow keeps making transitions'}. To test a call that hangs, use a mock that awaits sleep(Infinity).`,
        );
      }
      if (isQuiet && busy.length > this.clock.sleepingMockCount) {
        idleCount = 0;
        await sleep(1);
      } else idleCount = isQuiet && !(await this.#resumeWork()) ? idleCount + 1 : 0;
    }
  }

  /** Answers one question of an interrupted step, or fires one overdue timer. Returns false if there is neither. */
  async #resumeWork(): Promise<boolean> {
    for (const work of this.hasPlannedCrashOccurred ? this.runtime.tree.listLive() : []) {
      const { parent } = work;
      if (!work.is('question') || !parent?.is('step')) continue;
      await work.answer(this.crashPlan?.decideOutcome(parent.record.spec.actor), 'operator');
      return true;
    }
    return this.clock.fireNextTimer(this.clock.now());
  }

  /** Fires each timer at its own time, and lets its effects finish before the next. */
  async advance(milliseconds: number): Promise<void> {
    const target = this.clock.now() + milliseconds;
    do await this.waitUntilIdle();
    while (this.clock.fireNextTimer(target));
    this.clock.moveTo(target);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#restarting?.catch(() => {});
    await (this.runtime as Runtime | undefined)?.close({ force: true });
    rmSync(this.#directory, { recursive: true, force: true });
  }
}
