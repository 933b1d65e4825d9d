import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';

const { stdin, stderr } = process;
const TYPEAHEAD_DISCARD_MS = 150;

/** The kernel stops a background job that reads its terminal. */
function isForegroundJob(): boolean {
  if (process.platform !== 'linux') return true;
  const stat = readFileSync('/proc/self/stat', 'utf8');
  const [, , processGroup, , , foregroundGroup] = stat.slice(stat.lastIndexOf(') ') + 2).split(' ');
  return processGroup === foregroundGroup;
}

export const canPrompt = (): boolean => stdin.isTTY && stderr.isTTY && stdin.readable && isForegroundJob();

/**
 * Reads one line at the terminal. Resolves to undefined on Ctrl-D or when `signal` aborts.
 * Input that was typed before the prompt is discarded, because it cannot be a response to it.
 */
export async function promptLine(prompt: string, signal: AbortSignal): Promise<string | undefined> {
  stdin.setRawMode(true).resume();
  await setTimeout(TYPEAHEAD_DISCARD_MS);
  const { promise, resolve } = Promise.withResolvers<string | undefined>();
  const input = createInterface({ input: stdin, output: stderr, prompt, signal })
    .once('line', resolve)
    .once('close', () => resolve(undefined))
    .once('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  input.prompt();
  const line = await promise;
  input.close();
  if (line === undefined) stderr.write('\n');
  return line;
}
