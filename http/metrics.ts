import { performance } from 'node:perf_hooks';
import { ParkReason } from '../machines/types.ts';
import { isAccepting } from '../runtime/operations/commands/accept.ts';
import type { OperationContext } from '../runtime/operations/context.ts';
import { type DaemonStatus, getDaemonStatus } from '../runtime/operations/queries/status.ts';

/** Bounds label cardinality, since a request may name any model. Further models are labelled `other`. */
const MAX_MODELS = 100;

type MetricSample = readonly [labels: Record<string, string>, value: number];

/** A counter with two labels. It counts from start-up, whereas prom-client is loaded on first scrape. */
class LabeledCounter {
  readonly sums = new Map<string, Map<string | number, number>>();

  add(first: string, second: string | number, amount = 1): void {
    const sums = this.sums.getOrInsertComputed(first, () => new Map());
    sums.set(second, (sums.get(second) ?? 0) + amount);
  }

  toSamples(first: string, second: string): MetricSample[] {
    return [...this.sums].flatMap(([a, sums]) =>
      [...sums].map(([b, sum]): MetricSample => [{ [first]: a, [second]: String(b) }, sum]),
    );
  }
}

export class Metrics {
  readonly #requests = new LabeledCounter();
  readonly #jobs = new LabeledCounter();
  readonly #jobSeconds = new LabeledCounter();
  readonly #endedWork = new LabeledCounter();
  readonly #calls = new LabeledCounter();
  readonly #tokens = new LabeledCounter();
  readonly #usd = new LabeledCounter();

  constructor(private readonly runtime: OperationContext) {
    runtime.tree.endListeners.add(({ record: { kind, job, startedAt, endedAt } }, { state, exitClass }) => {
      this.#endedWork.add(kind, exitClass);
      if (!job) return;
      this.#jobs.add(job, state);
      this.#jobSeconds.add(job, state, Math.max(0, (endedAt ?? 0) - startedAt) / 1000);
    });
    runtime.events.listeners.add((event) => {
      if (event.type !== 'usage_delta') return;
      const { model: ref, costUsd, estimated, ...usage } = event.payload;
      const trackedModels = this.#calls.sums;
      const model = trackedModels.has(ref) || trackedModels.size < MAX_MODELS ? ref : 'other';
      const basis = costUsd === null ? 'unpriced' : estimated ? 'estimated' : 'reported';
      this.#calls.add(model, basis);
      if (costUsd !== null) this.#usd.add(model, basis, costUsd);
      this.#tokens.add(model, 'input', usage.inputTokens);
      this.#tokens.add(model, 'output', usage.outputTokens);
      this.#tokens.add(model, 'cache_read', usage.cacheReadTokens);
      this.#tokens.add(model, 'cache_write', usage.cacheWriteTokens);
    });
  }

  /** `route` is a key of the route table, never the request path. */
  countRequest(route: string | undefined, status: number): void {
    this.#requests.add(route ?? 'other', status);
  }

  async scrape(): Promise<string> {
    const { Counter, Gauge, Registry } = await import('prom-client');
    const registry = new Registry();
    for (const [name, help, value] of this.#collectMetrics(await getDaemonStatus(this.runtime))) {
      const samples: MetricSample[] = typeof value === 'number' ? [[{}, value]] : value;
      const [first] = samples;
      if (!first) continue;
      const options = {
        name: `troupe_${name}`,
        help,
        labelNames: Object.keys(first[0]),
        registers: [registry],
      };
      const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
      for (const [labels, amount] of samples) metric.inc(labels, amount);
    }
    return registry.metrics();
  }

  #collectMetrics(status: DaemonStatus): [name: string, help: string, value: number | MetricSample[]][] {
    const { live, parked_on, ...states } = status.work;
    const { user, system } = process.cpuUsage();
    const byState = Object.entries(states).map(([state, count]): MetricSample => [{ state }, count]);
    const byReason = ParkReason.options.map((reason): MetricSample => [{ reason }, parked_on[reason] ?? 0]);
    const down = status.dependencies
      .slice(-2 * MAX_MODELS)
      .map(({ kind, name, state }): MetricSample => [{ kind, name }, Number(state === 'down')]);
    const busySeconds = performance.eventLoopUtilization().active / 1000;
    return [
      ['build_info', 'Always 1.', [[{ version: status.version, node: status.node_version }, 1]]],
      ['problems', 'Problems that /api/status lists.', status.problems.length],
      [
        'accepting_work',
        '0 during a shutdown, or while the store cannot write.',
        Number(isAccepting(this.runtime)),
      ],
      ['dependency_down', '1 for a model, channel or server that is down.', down],
      ['work_live', 'Live work items.', byState],
      ['work_parked', 'Parked work items.', byReason],
      ['work_ended_total', 'Work items that ended.', this.#endedWork.toSamples('kind', 'exit_class')],
      ['jobs_total', 'Jobs that ended.', this.#jobs.toSamples('kind', 'status')],
      ['job_seconds_total', 'How long those jobs took.', this.#jobSeconds.toSamples('kind', 'status')],
      ['model_calls_total', 'Model calls that were charged.', this.#calls.toSamples('model', 'basis')],
      ['model_tokens_total', 'Tokens in those calls.', this.#tokens.toSamples('model', 'type')],
      ['model_cost_usd_total', 'The cost of those calls.', this.#usd.toSamples('model', 'basis')],
      ['spend_today_usd', 'Spend since midnight UTC.', status.usd_today],
      ['daily_budget_usd', 'The cap on that spend.', status.daily_budget_usd],
      ['http_requests_total', 'Requests that were answered.', this.#requests.toSamples('route', 'status')],
      ['store_commits_total', 'Commits to the database.', this.runtime.store.commitCount],
      ['database_bytes', 'The database and its write-ahead log.', status.database_bytes],
      ['disk_free_bytes', "Free space on the data directory's disk.", status.disk_free_bytes],
      ['process_start_time_seconds', 'When the daemon started.', status.started_at_unix_ms / 1000],
      ['process_resident_memory_bytes', "The daemon's memory.", status.memory_bytes],
      ['process_cpu_seconds_total', "The daemon's CPU time.", (user + system) / 1e6],
      ['event_loop_busy_seconds_total', 'Time that the event loop was not idle.', busySeconds],
    ];
  }
}
