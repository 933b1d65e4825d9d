import type { TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
import { api } from '../../data/api.ts';
import { confirm, openDialog } from '../../ui/dialogs.svelte.ts';
import { toast } from '../../ui/toasts.svelte.ts';
import TopUpDialog from '../../work/TopUpDialog.svelte';
import { isInProgress } from './display.ts';

/** Shows the response's `detail` in a toast. */
export const toastResult = async (response: Promise<{ detail: string }>): Promise<void> =>
  toast((await response).detail);

/** After `budget_exhausted` the task would fail again, so this first prompts for a top-up. */
export async function retryTask(id: string, task: TaskView): Promise<void> {
  const retry = (top_up_usd?: number) =>
    toastResult(api.call('POST /api/plans/:id/retry', { id, body: { task: task.id, top_up_usd } }));
  if (task.exit_class === 'budget_exhausted') openDialog(TopUpDialog, { id: task.id, retry });
  else await retry();
}

export function skipTask(id: string, task: TaskView): void {
  const stopNotice = isInProgress(task) ? 'It is stopped now. ' : '';
  confirm({
    title: `Skip ${task.id}`,
    text: `${stopNotice}Nothing more of it is merged, and the tasks that depend on it run without it. This cannot be undone.`,
    submit: 'Skip',
    onsubmit: () => toastResult(api.call('POST /api/plans/:id/skip', { id, body: { task: task.id } })),
  });
}
