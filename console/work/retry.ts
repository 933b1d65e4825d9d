import type { ExitClass } from '../../machines/types.ts';
import { api } from '../data/api.ts';
import { openDialog } from '../ui/dialogs.svelte.ts';
import { toast } from '../ui/toasts.svelte.ts';
import TopUpDialog from './TopUpDialog.svelte';

/** Retries a failed job. After `budget_exhausted` it would fail again, so this first prompts for a top-up. */
export async function retryJob(id: string, exitClass: ExitClass | undefined): Promise<void> {
  const sendRetry = async (top_up_usd?: number) => {
    const { attempt } = await api.call('POST /api/jobs/:id/retry', { id, body: { top_up_usd } });
    toast(`${id} is on attempt ${attempt}.`);
  };
  if (exitClass === 'budget_exhausted') openDialog(TopUpDialog, { id, retry: sendRetry });
  else await sendRetry();
}
