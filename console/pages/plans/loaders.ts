import type { PlanView, TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
import { api } from '../../data/api.ts';

/* A page reloads its plan whenever any work changes. These loaders cache, to fetch as little as possible. */

/** The daemon rebuilds an ended plan from the store per request, so first check its row for changes. */
export function createPlanLoader(id: string): () => Promise<PlanView> {
  let cached: PlanView | undefined;
  return async () => {
    if (cached?.ended_at_unix_ms && !cached.supervisor.work_id) {
      const row = await api.call('GET /api/runtime/tasks/:id', { id });
      if (row.active_at_unix_ms === cached.active_at_unix_ms) return cached;
    }
    return (cached = await api.call('GET /api/plans/:id', { id }));
  };
}

/** Fetches all tasks on the first call, and only the changed tasks on later calls. */
export function createPlanAndTasksLoader(id: string): () => Promise<[PlanView, TaskView[]]> {
  const loadPlan = createPlanLoader(id);
  let cache = { plan: undefined as PlanView | undefined, tasks: new Map<string, TaskView>(), since: 0 };
  return async () => {
    const plan = await loadPlan();
    if (plan !== cache.plan) {
      const tasks = new Map(cache.tasks);
      const pages = api.pages('GET /api/plans/:id/tasks', { id, query: { since: cache.since } });
      let since: number | undefined;
      for await (const page of pages) {
        since ??= page.seq;
        for (const task of page.tasks) tasks.set(task.id, task);
      }
      cache = { plan, tasks, since: since ?? 0 };
    }
    return [plan, [...cache.tasks.values()]];
  };
}
