import { z } from 'zod';
import { acceptWork, assertAccepting } from '../../runtime/operations/commands/accept.ts';
import { Case, CaseDefinition } from '../../runtime/extensions/evolution/cases.ts';
import { CompareRequest, startComparison } from '../../runtime/extensions/evolution/start-comparison.ts';
import { DraftRequest, startDraft } from '../../runtime/extensions/evolution/drafts.ts';
import type { Evolution } from '../../runtime/extensions/evolution/evolution.ts';
import { evolutionExtension } from '../../runtime/extensions/evolution/index.ts';
import {
  PromptText,
  getReplayableAgent,
  ActivationRequest,
} from '../../runtime/extensions/evolution/prompts.ts';
import { ComparisonView, toComparisonView } from '../../runtime/extensions/evolution/results.ts';
import {
  EvolutionDashboard,
  RecentRun,
  listRecentRuns,
  toDashboard,
} from '../../runtime/extensions/evolution/views.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { Work } from '../../runtime/tree/work.ts';
import { ExpectedVersion, updateIfCurrent } from '../../runtime/lib/versions.ts';
import { getIdempotencyKey, type RouteRequest, defineRoute } from '../route.ts';

const getEvolution = ({ extensions }: Runtime) => extensions.getService(evolutionExtension);

/** Rejects while the store is failing: a queued write would be applied after the caller got an error. */
function getWritableEvolution(runtime: Runtime): Evolution {
  assertAccepting(runtime);
  return getEvolution(runtime);
}

function updateCase<Result>(
  runtime: Runtime,
  id: string,
  expected: string | undefined,
  update: () => Result,
) {
  const { cases } = getEvolution(runtime);
  const subject = `Case ${cases.get(id).id}`;
  return updateIfCurrent(
    runtime.store,
    { subject, expected, readVersion: () => cases.get(id).version },
    update,
  );
}

const createStartRoute = <Body extends z.ZodType>(
  summary: string,
  body: Body,
  start: (evolution: Evolution, agent: string, body: z.output<Body>) => Work,
) =>
  defineRoute({
    summary,
    access: 'operate',
    status: 202,
    body,
    reply: z.object({ work_id: z.string() }),
    async handle(request: RouteRequest<unknown, z.output<Body>>) {
      const { runtime, caller, id, body } = request;
      const record = await acceptWork(runtime, caller, getIdempotencyKey(request), () =>
        start(getEvolution(runtime), id, body),
      );
      return { work_id: `w${record.id}` };
    },
  });

const createActivationRoute = (summary: string, cause: 'promoted' | 'rolled_back') =>
  defineRoute({
    summary,
    access: 'operate',
    body: ActivationRequest,
    reply: z.object({ active: z.string() }),
    async handle({ runtime, id, body }) {
      await getWritableEvolution(runtime).prompts.activate(id, body, cause);
      return { active: body.version };
    },
  });

// Prompts are part of the config, which only operators may read.
export const evolutionRoutes = {
  'GET /api/evolution/agents/:id': defineRoute({
    summary: "An agent's prompt versions, their history, its cases and its latest comparisons",
    access: 'operate',
    reply: EvolutionDashboard,
    handle: ({ runtime, id }) => toDashboard(getEvolution(runtime), id),
  }),

  'GET /api/evolution/agents/:id/runs': defineRoute({
    summary: "An agent's recent runs that could be saved as cases",
    access: 'operate',
    reply: z.object({ runs: z.array(RecentRun) }),
    handle: ({ runtime, id }) => ({ runs: listRecentRuns(runtime, id) }),
  }),

  'GET /api/evolution/agents/:id/prompt': defineRoute({
    summary: 'The text of a prompt version',
    access: 'operate',
    query: z.object({ version: z.string() }),
    reply: z.object({ prompt: z.string() }),
    handle: ({ runtime, id, query }) => ({
      prompt: getEvolution(runtime).prompts.getText(id, query.version),
    }),
  }),

  'POST /api/evolution/agents/:id/versions': defineRoute({
    summary: 'Add a prompt version, without putting it in use',
    access: 'operate',
    status: 201,
    body: z.object({ prompt: PromptText }),
    reply: z.object({ version: z.string() }),
    handle({ runtime, id, body }) {
      getReplayableAgent(runtime, id);
      return { version: getWritableEvolution(runtime).prompts.add(id, body.prompt, 'written') };
    },
  }),

  'POST /api/evolution/agents/:id/drafts': createStartRoute(
    'Have a model draft a prompt version from the cases that fail',
    DraftRequest,
    startDraft,
  ),
  'POST /api/evolution/agents/:id/comparisons': createStartRoute(
    "Replay an agent's cases with two prompt versions",
    CompareRequest,
    startComparison,
  ),
  'POST /api/evolution/agents/:id/promote': createActivationRoute(
    'Write a prompt version into the config file, for new jobs',
    'promoted',
  ),
  'POST /api/evolution/agents/:id/rollback': createActivationRoute(
    'Go back to a prompt version that was in use before',
    'rolled_back',
  ),

  'GET /api/evolution/comparisons/:id': defineRoute({
    summary: 'A comparison, case by case',
    access: 'operate',
    reply: ComparisonView,
    handle: ({ runtime, id }) => toComparisonView(runtime.store, id),
  }),

  'POST /api/evolution/cases': defineRoute({
    summary: 'Save a run as a case of its agent',
    access: 'operate',
    status: 201,
    body: CaseDefinition.extend({ run: z.string().trim().describe('A w number or a run id.') }),
    reply: Case,
    handle: ({ runtime, body }) => getWritableEvolution(runtime).cases.add(body.run, body),
  }),

  'GET /api/evolution/cases/:id': defineRoute({
    summary: 'A case, with what it recorded',
    access: 'operate',
    reply: Case.extend({
      task: z.string(),
      answer: z.string().nullable(),
      earlier_messages: z.number(),
      recorded: z.array(
        z.object({ tool: z.string(), args: z.unknown(), result: z.string(), is_error: z.boolean() }),
      ),
    }),
    handle({ runtime, id }) {
      const { cases } = getEvolution(runtime);
      const found = cases.get(id);
      const { task, answer, earlier, calls } = cases.getRecording(found);
      const recorded = calls.map(({ isError, ...call }) => ({ ...call, is_error: isError }));
      return { ...found, task, answer, earlier_messages: earlier.length, recorded };
    },
  }),

  'PUT /api/evolution/cases/:id': defineRoute({
    summary: "Change a case's name and expectations",
    access: 'operate',
    body: CaseDefinition.extend({ version: ExpectedVersion }),
    reply: Case,
    handle: ({ runtime, id, body }) =>
      updateCase(runtime, id, body.version, () => getWritableEvolution(runtime).cases.update(id, body)),
  }),

  'DELETE /api/evolution/cases/:id': defineRoute({
    summary: 'Delete a case. Past comparisons keep its results',
    access: 'operate',
    query: z.object({ version: ExpectedVersion }),
    reply: z.object({ deleted: z.string() }),
    async handle({ runtime, id, query }) {
      await updateCase(runtime, id, query.version, () => getWritableEvolution(runtime).cases.delete(id));
      return { deleted: id };
    },
  }),
};
