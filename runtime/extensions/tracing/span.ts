import { hash } from 'node:crypto';
import type { Attributes } from '@opentelemetry/api';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import type { Outcome } from '../../../machines/types.ts';
import { type AgentRecord, isAgent } from '../../work/agent/record.ts';
import { getCostUsd, getTotalTokens } from '../../tree/budget/spend.ts';
import { truncate } from '../../lib/text.ts';
import type { ToolCallRecord } from '../../work/tool-call.ts';
import type { Work } from '../../tree/work.ts';

interface SpanDescription {
  name: string;
  attributes: Attributes;
}

/** Derived from stored fields, so that a child's parent span id is stable across daemon restarts. */
export function deriveSpanIds({ id, root: { record } }: Work): { traceId: string; spanId: string } {
  const root = record.ref ?? `${record.id} ${record.startedAt}`;
  return { traceId: hash('sha256', root).slice(0, 32), spanId: hash('sha256', `${root} ${id}`).slice(0, 16) };
}

function describeAgent({ spec, progress }: AgentRecord): SpanDescription {
  const [provider, ...model] = progress.model?.split('/') ?? [];
  // Excludes descendants, so that a sum over spans counts each token once.
  const { usage } = progress;
  return {
    name: `invoke_agent ${spec.agent}`,
    attributes: {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': spec.agent,
      'gen_ai.agent.version': progress.promptVersion,
      'gen_ai.conversation.id': spec.thread?.toString(),
      'gen_ai.provider.name': provider,
      'gen_ai.request.model': model.join('/') || undefined,
      'gen_ai.usage.input_tokens': usage && getTotalTokens(usage) - usage.outputTokens,
      'gen_ai.usage.output_tokens': usage?.outputTokens,
      'gen_ai.usage.cache_read.input_tokens': usage?.cacheReadTokens,
      'gen_ai.usage.cache_write.input_tokens': usage?.cacheWriteTokens,
      'troupe.own_cost_usd': progress.usd,
      'troupe.mode': spec.mode,
      'troupe.node': progress.node,
    },
  };
}

function describeKind({ record }: Work): SpanDescription {
  if (isAgent(record)) return describeAgent(record);
  if (record.kind !== 'tool_call') return { name: record.variant ?? record.kind, attributes: {} };
  const { tool, callId } = (record as ToolCallRecord).spec;
  return {
    name: `execute_tool ${tool}`,
    attributes: {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      'gen_ai.tool.call.id': callId,
    },
  };
}

/** Unless `includesContent` is set, a span has no user or model text, not even the item's name. */
export function describeSpan(
  work: Work,
  { state, exitClass, text }: Outcome,
  includesContent: boolean,
): SpanDescription {
  const { record } = work;
  const { name, attributes } = describeKind(work);
  return {
    name,
    attributes: {
      ...attributes,
      'error.type': state === 'failed' ? exitClass : undefined,
      'troupe.work.id': `w${record.id}`,
      'troupe.work.kind': record.kind,
      'troupe.work.ref': record.ref ?? undefined,
      'troupe.state': state,
      'troupe.exit_class': exitClass,
      'troupe.attempt': record.attempt,
      'troupe.cost_usd': getCostUsd(record.spend) ?? undefined,
      'troupe.job.kind': record.job ?? undefined,
      'troupe.task.id': record.attribution?.taskId,
      ...(includesContent && {
        'troupe.work.name': record.name,
        'troupe.result': truncate(text, PREVIEW_LENGTH.text),
      }),
    },
  };
}
