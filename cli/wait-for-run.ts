import type { LoggedEvent } from '../runtime/operations/queries/events.ts';
import { describeFailure, renderEvent } from './render/events.ts';
import { followWork } from './follow.ts';
import type { ClientOptions } from './options.ts';
import { RequestWatcher } from './request-watcher.ts';
import { detachOnInterrupt } from './retry.ts';
import { printNotice, print, printJson } from './terminal.ts';

const HIDDEN_EVENTS = new Set([
  'prompt_sent',
  'usage_delta',
  'context_usage',
  'approval_requested',
  'question_asked',
]);
const TERMINAL_EVENTS = new Set(['agent_exited', 'agent_killed', 'agent_timeout']);

/** Prints events as progress. Each reply is held until the next event, since the last is the result. */
function createProgressPrinter(printProgress: (text: string) => void): (event: LoggedEvent) => void {
  let reply: LoggedEvent | undefined;
  return (event) => {
    if (HIDDEN_EVENTS.has(event.type)) return;
    const isCompleted = event.type === 'agent_exited' && event.payload.exitClass === 'completed';
    if (reply && !isCompleted) printProgress(renderEvent(reply));
    reply = event.type === 'assistant_message' && event.payload.text !== '' ? event : undefined;
    if (event.type !== 'assistant_message' && !TERMINAL_EVENTS.has(event.type))
      printProgress(renderEvent(event));
  };
}

/** Shows a run's progress on stderr and its result on stdout. Throws unless it succeeded. */
export async function waitForRun(options: ClientOptions, id: string): Promise<void> {
  detachOnInterrupt(id, `troupe logs ${id} --follow`);
  const ended = new AbortController();
  const requests = new RequestWatcher(options, id);
  const watching = options.json ? undefined : requests.watch(ended.signal);
  const onEvent = options.json ? () => {} : createProgressPrinter(requests.printProgress);
  const run = await followWork(options, id, { onEvent }).finally(() => ended.abort());
  await watching;

  if (options.json) printJson({ ...run, work_id: run.id });
  else if (run.result !== undefined) print(run.result.replace(/\r?\n$/, ''));
  if (run.unjoined_batches && !options.json)
    printNotice(
      `The run did not join ${run.unjoined_batches} of its batches. "troupe tasks list" shows any that still run.`,
    );
  if (run.state !== 'succeeded') throw new Error(describeFailure(run));
}
