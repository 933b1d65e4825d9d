import type { IdempotencyKey } from '../../operations/commands/accept.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { ServiceHooks } from '../../operations/extension.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { waitWithTimeout } from '../../lib/async.ts';
import type { PlanEngine } from './engine.ts';
import type { PlanRequest } from './requests.ts';
import { deletePlans } from './storage.ts';
import { getSegmentId } from './views/tasks.ts';

/** The entry point for plans. Loads the engine on first use. */
export class PlanService implements ServiceHooks {
  #loading: Promise<PlanEngine> | undefined;
  #engine: PlanEngine | undefined;

  private constructor(private readonly runtime: OperationContext) {}

  static async start(runtime: OperationContext): Promise<PlanService> {
    const service = new PlanService(runtime);
    runtime.hooks.getSegmentId = (agent) => getSegmentId(runtime, agent);
    runtime.retention.listeners.add(({ items }) => deletePlans(runtime, items));
    if (runtime.store.prepare('SELECT 1 FROM open_plans').get()) await service.loadEngine();
    return service;
  }

  /** It is loaded whenever a plan is open: by `start`, or by the request that opened the plan. */
  get engine(): PlanEngine {
    if (!this.#engine) throw new Error('A plan has unfinished work, but no row in open_plans.');
    return this.#engine;
  }

  loadEngine(): Promise<PlanEngine> {
    return (this.#loading ??= import('./engine.ts').then(
      ({ PlanEngine }) => (this.#engine = new PlanEngine(this.runtime)),
    ));
  }

  async launch(request: PlanRequest, idempotencyKey?: IdempotencyKey): Promise<WorkRecord> {
    return (await this.loadEngine()).launch(request, idempotencyKey);
  }

  /** Waits up to `timeoutMs` for a plan to end. */
  async waitForEnd({ id }: WorkRecord, timeoutMs: number, getSignal: () => AbortSignal): Promise<void> {
    const plan = this.runtime.tree.get(id);
    if (timeoutMs === 0 || !plan?.isLive) return;
    const controller = new AbortController();
    await waitWithTimeout(timeoutMs, plan.waitForEnd(AbortSignal.any([getSignal(), controller.signal])));
    controller.abort();
    await this.runtime.store.tryCommit();
  }

  resume(): void {
    this.#engine?.resume();
  }

  async stop(): Promise<void> {
    await (await this.#loading)?.artifacts.flush();
  }
}
