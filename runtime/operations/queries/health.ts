import { z } from 'zod';
import { HealthStats } from '../../models/health.ts';
import { listModelRefs } from '../../config/schema.ts';
import type { Dependency, OperationContext } from '../context.ts';

/** Measured over the latest calls since the daemon started. */
export const HealthReport = z.object({
  /** `degraded`: the last call failed. `down`: the last three failed. */
  state: z.enum(['unknown', 'up', 'degraded', 'down']),
  calls: z.number(),
  error_rate: z.number().nullable(),
  /** Latency of successful calls, from the request to the end of the response. */
  median_ms: z.number().nullable(),
  p95_ms: z.number().nullable(),
  last_call_at_unix_ms: z.number().nullable(),
  last_error: z.object({ message: z.string(), at_unix_ms: z.number() }).nullable(),
});
export type HealthReport = z.infer<typeof HealthReport>;

export const ModelHealth = z.object({
  model: z.string(),
  /** The agents that use it, as primary model or as a fallback. */
  agents: z.array(z.string()),
  health: HealthReport,
  /** How requests are changed to fit the model, such as tools past its limit. */
  notice: z.string().optional(),
});
export type ModelHealth = z.infer<typeof ModelHealth>;

export const ProbeResult = z.object({ ok: z.boolean(), detail: z.string(), elapsed_ms: z.number() });

export function toHealthReport({
  recent,
  consecutiveFailures,
  isFailing,
  lastCallAt,
  lastError,
}: HealthStats): HealthReport {
  const calls = recent.length;
  const durationsMs = recent
    .flatMap(({ ok, ms }) => (ok && ms !== null ? [Math.round(ms)] : []))
    .sort((a, b) => a - b);
  const getQuantile = (fraction: number) => durationsMs[Math.ceil(durationsMs.length * fraction) - 1] ?? null;
  return {
    state: calls === 0 ? 'unknown' : isFailing ? 'down' : consecutiveFailures > 0 ? 'degraded' : 'up',
    calls,
    error_rate: calls === 0 ? null : recent.filter(({ ok }) => !ok).length / calls,
    median_ms: getQuantile(0.5),
    p95_ms: getQuantile(0.95),
    last_call_at_unix_ms: calls === 0 ? null : lastCallAt,
    last_error: lastError && { message: lastError.message, at_unix_ms: lastError.at },
  };
}

export const toDependency = (
  kind: Dependency['kind'],
  name: string,
  { state, last_error }: HealthReport,
): Dependency => ({ kind, name, state, error: state === 'up' ? undefined : last_error?.message });

/** Lists every model that is configured for an agent or has been called, except playbooks. */
export function listModelHealth({ settings, modelHealth }: OperationContext): ModelHealth[] {
  const agentsByModel = new Map([...modelHealth.models.keys()].map((ref): [string, string[]] => [ref, []]));
  for (const [name, agent] of settings.agents) {
    for (const ref of new Set(listModelRefs(agent)))
      if (!settings.catalog.resolve(ref).isPlaybook) agentsByModel.getOrInsert(ref, []).push(name);
  }
  return [...agentsByModel]
    .map(([model, agents]) => ({
      model,
      agents,
      health: toHealthReport(modelHealth.models.get(model) ?? new HealthStats()),
      notice: modelHealth.notices.get(model),
    }))
    .sort((a, b) => a.model.localeCompare(b.model));
}
