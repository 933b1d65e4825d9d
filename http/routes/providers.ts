import { z } from 'zod';
import { acceptWork, waitForStoredOutcome } from '../../runtime/operations/commands/accept.ts';
import { startAgent } from '../../runtime/operations/commands/jobs.ts';
import { listModelHealth, ModelHealth, ProbeResult } from '../../runtime/operations/queries/health.ts';
import { defineRoute, UnpagedQuery } from '../route.ts';

const PROBE_TASK = 'Answer with the one word: ok';

export const providerRoutes = {
  'GET /api/providers': defineRoute({
    summary: "The measured health of each provider's models",
    access: 'oversee',
    query: UnpagedQuery,
    reply: z.object({ models: z.array(ModelHealth) }),
    handle: ({ runtime }) => ({ models: listModelHealth(runtime) }),
  }),

  'POST /api/providers/probe': defineRoute({
    summary: 'Call a model once, as a run that is charged like any other',
    access: 'operate',
    body: z.object({ model: z.string(), timeout_seconds: z.number().min(15).max(600).default(60) }),
    reply: ProbeResult.extend({ work_id: z.string() }),
    async handle({ runtime, caller, body: { model, timeout_seconds }, getSignal }) {
      // The probe runs as an agent that uses the model, because that agent's mode may be `remote`.
      const agent = listModelHealth(runtime).find((entry) => entry.model === model)?.agents[0];
      const assignment = { name: `probe of ${model}`, prompt: '', probe: true };
      const start = () =>
        startAgent(
          runtime,
          { task: PROBE_TASK, timeout_seconds, agent, model, on_budget: 'fail' },
          { caller, assignment },
        );
      const started = await acceptWork(runtime, caller, undefined, start);
      const { id, outcome, startedAt, endedAt } = await waitForStoredOutcome(runtime, started, getSignal);
      if (outcome?.exitClass === 'wall_clock_timeout')
        runtime.modelHealth.recordProbeTimeout(model, startedAt);
      const ok = outcome?.state === 'succeeded';
      const detail = ok ? `${model} answered.` : (outcome?.text ?? '');
      return { ok, detail, elapsed_ms: (endedAt ?? Date.now()) - startedAt, work_id: `w${id}` };
    },
  }),
};
