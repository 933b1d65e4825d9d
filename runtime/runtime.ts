import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import type { App } from './app.ts';
import { listRedactedVariables, listWorkspaces, loadSettings, type Settings } from './config/settings.ts';
import { CONFIG_SECTIONS, INSTALLED_EXTENSIONS } from './installed-extensions.ts';
import { waitWithTimeout } from './lib/async.ts';
import { type Clock, SYSTEM_CLOCK } from './lib/clock.ts';
import type { Logger } from './lib/logger.ts';
import { Redactor } from './lib/redaction.ts';
import { createKeyedSemaphores, Semaphore } from './lib/semaphore.ts';
import { TimeSlicer } from './lib/time-slicer.ts';
import { loadApp } from './load-app.ts';
import { ModelHealthTracker } from './models/health.ts';
import { RateLimiter } from './models/rate-limiter.ts';
import type { Model } from './models/types.ts';
import { PauseState } from './operations/commands/pause-state.ts';
import type { OperationContext, OperationHooks, StatusProblem, StatusReport } from './operations/context.ts';
import { ExtensionHost } from './operations/extension-host.ts';
import { Retention } from './operations/history/retention.ts';
import { markCleanStop, recover } from './operations/recovery/recover.ts';
import { ServiceActors } from './operations/service-actors.ts';
import { createBuiltinTools } from './operations/tools/builtin.ts';
import { createWorkflowTools } from './operations/tools/workflows.ts';
import type { MemoryDatabase } from './store/database.ts';
import { Store } from './store/store.ts';
import { DailySpend } from './tree/budget/daily-spend.ts';
import { HourlyTotals } from './tree/budget/hourly-totals.ts';
import { Ledger } from './tree/budget/ledger.ts';
import { Overruns } from './tree/budget/overruns.ts';
import { Drain } from './tree/drain.ts';
import { migrations } from './tree/migrations/index.ts';
import { EventLog } from './tree/tables/event-log.ts';
import { IdempotencyKeys } from './tree/tables/idempotency.ts';
import { MessageTable } from './tree/tables/messages.ts';
import { ReceiptTable } from './tree/tables/receipts.ts';
import { WorkTable } from './tree/tables/records.ts';
import { SessionTable } from './tree/tables/sessions.ts';
import { Tree } from './tree/tree.ts';
import { WorkKindRegistry } from './tree/work-kinds.ts';
import type { Work, WorkTypes } from './tree/work.ts';
import { type ToolDefinition, toInternalTool } from './user-tool.ts';
import { processExecutorProvider } from './work/agent/process-executor.ts';
import { TurnQueue } from './work/agent/turn-queue.ts';
import { NULL_CHANGE_RECORDER } from './work/change-recorder.ts';
import { createBuiltinKinds } from './work/kinds.ts';
import type { ExecutorProvider, Tool } from './work/types.ts';
import type { WorkflowDefinition } from './work/workflow/definition.ts';

export interface RuntimeOptions {
  dataDir: string;
  /** By default, `troupe.toml` in the data directory, if it exists. */
  configFile?: string | undefined;
  /** The agents, tools and workflows that are defined in code, or the path of a module that exports them. */
  app?: App | string | undefined;
  /** Additional tools, offered with the built-in ones. */
  tools?: readonly ToolDefinition[];
  logger?: Logger;
  /** The NATS server through which nodes are reached. */
  nats?: string | undefined;
  /** The time source of workflows' delays and of timeouts. By default, the system's. */
  clock?: Clock | undefined;
}

export interface CloseOptions {
  /** Aborts the effects in flight at once, also if an earlier `close` is waiting for them. */
  force?: boolean | undefined;
}

const SILENT_LOGGER: Logger = { info() {}, error() {} };
const CLOSE_TIMEOUT_MS = 5000;

function createWorkspaces(settings: Settings): void {
  for (const { directory } of listWorkspaces(settings)) mkdirSync(directory, { recursive: true });
}

/** The composition root: it creates the objects of one data directory, and implements each layer's context. */
export class Runtime implements OperationContext {
  readonly store: Store;
  readonly records: WorkTable;
  readonly events: EventLog;
  readonly messages: MessageTable;
  readonly sessions: SessionTable;
  readonly receipts: ReceiptTable;
  readonly idempotencyKeys: IdempotencyKeys;
  readonly hourlyTotals: HourlyTotals;
  readonly dailySpend: DailySpend;
  readonly tree: Tree<Work>;
  readonly drain: Drain;
  readonly ledger: Ledger;
  readonly overruns: Overruns;
  readonly redactor = new Redactor();
  readonly turns = new TurnQueue();
  readonly modelHealth = new ModelHealthTracker();
  readonly executors = new Map<string, ExecutorProvider>([['process', processExecutorProvider]]);
  readonly workKinds = new WorkKindRegistry();
  readonly workflows: ReadonlyMap<string, WorkflowDefinition>;
  readonly workflowKeys = new Map<string, WorkTypes['workflow']>();
  readonly serviceActors = new ServiceActors();
  readonly hooks: OperationHooks = { endpointToolNames: [] };
  readonly configSections = CONFIG_SECTIONS;
  readonly hiddenPaths: string[];
  readonly retention: Retention;
  readonly pause: PauseState;

  readonly timeSlicer = new TimeSlicer();
  readonly processSemaphore = new Semaphore(() => this.settings.config.limits.max_processes);
  readonly getModelSemaphore = createKeyedSemaphores<string>(() => this.settings.config.limits.model_calls);
  readonly getWorkerSemaphore = createKeyedSemaphores<number>(() => this.settings.config.limits.max_workers);

  changeRecorder = NULL_CHANGE_RECORDER;
  url: string | undefined;
  isClosing = false;
  #stopped: Promise<void> | undefined;
  #hasRecovered = false;
  readonly #rateLimiters = new Map<string, RateLimiter>();
  readonly #cleanups = new Set<Promise<unknown>>();

  /** Opens the data directory. Nothing runs until `start`. */
  static async open(options: RuntimeOptions, memoryDatabase?: MemoryDatabase): Promise<Runtime> {
    const { configFile, logger = SILENT_LOGGER, nats, clock = SYSTEM_CLOCK } = options;
    const dataDir = resolve(options.dataDir);
    const app = await loadApp(options.app, { file: configFile, dataDir });
    const tools = [...(options.tools ?? []), ...(app.tools ?? [])];
    const extensions = new ExtensionHost(INSTALLED_EXTENSIONS);
    const builtinTools = createBuiltinTools(() => runtime);
    const toolsByName = new Map(
      [
        ...builtinTools,
        ...extensions.listTools(),
        ...createWorkflowTools(app.workflows),
        ...tools.map(toInternalTool),
      ].map((tool) => [tool.name, tool]),
    );
    const settings = await loadSettings({
      file: configFile,
      dataDir,
      app,
      toolNames: [...toolsByName.keys()],
      sections: CONFIG_SECTIONS,
    });
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    createWorkspaces(settings);
    const runtime: Runtime = new Runtime(
      dataDir,
      resolve(configFile ?? `${dataDir}/troupe.toml`),
      settings,
      app,
      toolsByName,
      extensions,
      logger,
      nats,
      clock,
      memoryDatabase,
    );
    return runtime;
  }

  private constructor(
    readonly dataDir: string,
    readonly configFile: string,
    public settings: Settings,
    readonly app: App,
    public tools: ReadonlyMap<string, Tool>,
    readonly extensions: ExtensionHost,
    readonly logger: Logger,
    readonly nats: string | undefined,
    readonly clock: Clock,
    memoryDatabase: MemoryDatabase | undefined,
  ) {
    this.workflows = new Map(Object.entries(app.workflows ?? {}));
    this.redactor.addVariables(listRedactedVariables(settings));
    const store = (this.store = new Store(dataDir, migrations, logger, memoryDatabase));
    this.records = new WorkTable(store);
    this.events = new EventLog(store, this.redactor);
    this.messages = new MessageTable(store);
    this.sessions = new SessionTable(store);
    this.receipts = new ReceiptTable(store);
    this.idempotencyKeys = new IdempotencyKeys(store);
    this.hourlyTotals = new HourlyTotals(store);
    this.dailySpend = new DailySpend(store);
    this.tree = new Tree(store);
    this.drain = new Drain(this.tree, store);
    this.ledger = new Ledger(
      this.hourlyTotals,
      this.dailySpend,
      () => this.settings.config.limits.daily_budget_usd,
    );
    this.overruns = new Overruns(store);
    this.hiddenPaths = [dataDir, configFile];
    this.retention = new Retention(this);
    this.pause = new PauseState(this);
    this.workKinds.register(createBuiltinKinds(this));
  }

  getRateLimiter({ ref, provider }: Model): RateLimiter {
    const getLimits = () => {
      const { providers, limits } = this.settings.config;
      const { requests_per_minute, tokens_per_minute } = providers[provider] ?? {};
      return { requests_per_minute, tokens_per_minute, concurrency: limits.model_calls };
    };
    return this.#rateLimiters.getOrInsertComputed(ref, () => new RateLimiter(getLimits));
  }

  /** Starts the extensions and restores unfinished work. Returns the number of restored items. */
  async start({ paused = false } = {}): Promise<number> {
    await this.extensions.start(this);
    const unfinished = await recover(this, { paused });
    this.#hasRecovered = true;
    if (paused) this.pause.set(true);
    this.retention.start();
    await this.extensions.runHook('resume');
    return unfinished;
  }

  async reconfigure(settings: Settings): Promise<void> {
    createWorkspaces(settings);
    this.redactor.addVariables(listRedactedVariables(settings));
    this.settings = settings;
    this.ledger.notifyTopUp();
    await this.extensions.runHook('reconfigure');
  }

  getStatusReports(settings: Settings): Promise<StatusReport[]> {
    return this.extensions.getStatusReports(settings);
  }

  findBrokenReferences(settings: Settings): StatusProblem[] {
    return this.extensions.findBrokenReferences(settings);
  }

  trackCleanup<Value>(cleanup: Promise<Value>): Promise<Value> {
    const untrack = () => this.#cleanups.delete(cleanup);
    this.#cleanups.add(cleanup);
    cleanup.then(untrack, untrack);
    return cleanup;
  }

  /**
   * Gives the effects in flight `limits.shutdown_grace_seconds`, then aborts the rest and ends all processes.
   * It ends no work: the next `start` resumes it. `onDrained` is called between the two phases.
   */
  async close({ force = false }: CloseOptions = {}, onDrained?: () => void): Promise<void> {
    await this.drain.run(force ? 0 : this.settings.config.limits.shutdown_grace_seconds * 1000);
    if (!this.#stopped) onDrained?.();
    return (this.#stopped ??= this.#stop());
  }

  async #stop(): Promise<void> {
    this.isClosing = true;
    const suspended = [...this.tree.listAll()].map((work) => work.suspend());
    const closed = [this.retention.close(), this.extensions.stop(this)];
    await waitWithTimeout(CLOSE_TIMEOUT_MS, Promise.allSettled([...suspended, ...closed, ...this.#cleanups]));
    // Before recovery, the marker of the previous daemon's crash must stay.
    if (this.#hasRecovered) markCleanStop(this);
    this.store.close();
  }
}
