import type { EventPayloads } from '../../../machines/events.ts';
import type { Outcome } from '../../../machines/types.ts';
import { type AgentRecord, isAgent } from '../../work/agent/record.ts';
import { getTotalTokens } from '../../tree/budget/spend.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { StoredEvent } from '../../tree/tables/event-log.ts';
import type { Flushable } from '../../store/store.ts';
import { getPeriodStart } from './periods.ts';
import { RollupBuffer } from './rollups.ts';
import { archiveSamples, SAMPLE_FLAGS, type RunSample, writeSamples } from './samples.ts';

/** Unknown tool names share one row, because a model can generate any number of them. */
const UNKNOWN_TOOL = '(no such tool)';

/** Replays, drafts and probes count towards cost but not towards quality metrics. A draft runs as a probe. */
const isSyntheticRun = ({ spec, attribution }: AgentRecord) => spec.probe || attribution?.role === 'replay';

/** Aggregates agent events in the commit that logs them, so the totals always match the event log. */
export class Analytics implements Flushable {
  /** The commit that the buffers belong to. A failed commit is retried with the same number. */
  #commitNumber = -1;
  #rollups = new RollupBuffer();
  #samples: RunSample[] = [];
  /** Each run's latest sample, which its next event can usually be added to. */
  #latestSamples = new Map<number, RunSample>();

  /** Subscribes before recovery, which charges for the calls that a crash interrupted. */
  constructor(private readonly runtime: OperationContext) {
    const { events, tree, store, retention } = runtime;
    events.listeners.add((event, record) => isAgent(record) && this.#countEvent(event, record));
    tree.endListeners.add(({ record }, outcome) => isAgent(record) && this.#countOutcome(record, outcome));
    retention.listeners.add(({ items }) => archiveSamples(store, items));
  }

  flush(): void {
    this.#rollups.write(this.runtime.store);
    writeSamples(this.runtime.store, this.#samples);
  }

  #countEvent(event: StoredEvent, record: AgentRecord): void {
    if (event.type === 'usage_delta')
      return countUsage(this.#getSample(record, event.payload.model), event.payload);
    if (isSyntheticRun(record)) return;
    if (event.type === 'retry_started') {
      const sample = this.#getSample(record);
      sample.flags |= SAMPLE_FLAGS.retried;
      sample.rollup.aggregate.counts.retries++;
    } else if (event.type === 'tool_result') {
      const { tool, isError } = event.payload;
      const sample = this.#getSample(record, undefined, this.runtime.tools.has(tool) ? tool : UNKNOWN_TOOL);
      sample.flags |= SAMPLE_FLAGS.called_tool | (isError ? SAMPLE_FLAGS.tool_error : 0);
      sample.rollup.aggregate.countTool(sample.tool, 1, isError ? 1 : 0);
    }
  }

  #countOutcome(record: AgentRecord, { state }: Outcome): void {
    if (isSyntheticRun(record)) return;
    const sample = this.#getSample(record);
    sample.flags |= SAMPLE_FLAGS[state];
    sample.rollup.aggregate.counts[state]++;
    if (state !== 'succeeded') return;
    sample.ms = record.activeAt - record.startedAt;
    sample.rollup.aggregate.latency.record(sample.ms);
  }

  #getSample(record: AgentRecord, model = record.progress.model ?? '', tool = ''): RunSample {
    this.#joinCommit();
    const { id: work, activeAt, spec, progress } = record;
    const version = progress.promptVersion ?? '';
    const rollup = this.#rollups.getRollup(getPeriodStart('hour', activeAt), spec.agent, model, version);
    const latest = this.#latestSamples.get(work);
    if (latest?.rollup === rollup && latest.tool === tool) return latest;
    const sample: RunSample = { work, rollup, tool, flags: 0, usd: 0, tokens: 0, ms: 0 };
    rollup.aggregate.includeWorkIds(work);
    this.#samples.push(sample);
    this.#latestSamples.set(work, sample);
    return sample;
  }

  #joinCommit(): void {
    const { store } = this.runtime;
    if (this.#commitNumber === store.commitCount) return;
    this.#commitNumber = store.commitCount;
    this.#rollups = new RollupBuffer();
    this.#samples = [];
    this.#latestSamples = new Map();
    store.scheduleFlush(this);
  }
}

function countUsage(sample: RunSample, usage: EventPayloads['usage_delta']): void {
  const { counts } = sample.rollup.aggregate;
  const usd = usage.costUsd ?? 0;
  sample.flags |= SAMPLE_FLAGS.called_model;
  sample.usd += usd;
  sample.tokens += getTotalTokens(usage);
  counts.calls++;
  counts.usd += usd;
  counts.inputTokens += usage.inputTokens;
  counts.outputTokens += usage.outputTokens;
  counts.cacheReadTokens += usage.cacheReadTokens;
  counts.cacheWriteTokens += usage.cacheWriteTokens;
  if (usage.costUsd === null) {
    sample.flags |= SAMPLE_FLAGS.unpriced;
    counts.unpricedCalls++;
  }
  if (usage.estimated) {
    sample.flags |= SAMPLE_FLAGS.estimated;
    counts.estimatedCalls++;
    counts.estimatedUsd += usd;
  }
}
