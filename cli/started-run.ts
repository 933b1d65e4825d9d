import type { ClientOptions } from './options.ts';
import { printNotice, printReply } from './terminal.ts';

/** With `detach`, prints the run's id. Otherwise waits for the run and prints its result. */
export async function reportStartedRun(
  options: ClientOptions & { detach?: boolean },
  started: { run_id: string; work_id: string },
): Promise<void> {
  const { work_id, run_id } = started;
  if (options.detach) {
    if (!options.json) printNotice(`Started ${work_id}. Watch it with "troupe logs ${work_id} --follow".`);
    return printReply(options, started, () => run_id);
  }
  const { waitForRun } = await import('./wait-for-run.ts');
  const waiting = waitForRun(options, work_id);
  if (!options.json) printNotice(`Started ${work_id} (run ${run_id}).`);
  await waiting;
}
