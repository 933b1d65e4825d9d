import { hash } from 'node:crypto';
import { parseJson } from '../../lib/json.ts';
import type { ToolCall, ToolMessage } from '../../models/types.ts';
import { toHeadline } from '../../lib/text.ts';

/** The loop detection state of a run, tracked from the first failed tool call. */
export interface RepeatedCalls {
  /** Hashes of the latest calls, each with its result. */
  hashes: string[];
  /** Steps that repeated a failure, since the last step that produced a new result. */
  repeatCount: number;
  /** The latest failed call, for messages. */
  failedCall: string;
  callsSinceFailure: number;
}

const HISTORY_LENGTH = 24;

function hashCall({ name, input }: ToolCall, { text }: ToolMessage): string {
  return hash('sha1', JSON.stringify([name, parseJson(input) ?? input, text]), 'base64').slice(0, 10);
}

/**
 * Returns the state after one step's results. A step repeats a failure if one of its calls failed and each of
 * them had the same arguments and result before, so a cycle of calls counts and a changing result does not.
 */
export function trackRepeatedCalls(
  previous: RepeatedCalls | undefined,
  step: readonly (readonly [ToolCall, ToolMessage])[],
): RepeatedCalls | undefined {
  const [failed] = step.find(([, result]) => result.isError) ?? [];
  const callsSinceFailure = failed ? 0 : (previous?.callsSinceFailure ?? Infinity) + step.length;
  if (callsSinceFailure > HISTORY_LENGTH) return undefined;

  const { hashes: known = [], repeatCount = 0, failedCall = '' } = previous ?? {};
  const hashes = new Set(step.map(([call, result]) => hashCall(call, result)));
  const hasNewResult = !hashes.isSubsetOf(new Set(known));
  return {
    hashes: [...known.filter((other) => !hashes.has(other)).slice(-HISTORY_LENGTH), ...hashes],
    repeatCount: hasNewResult ? 0 : repeatCount + (failed ? 1 : 0),
    failedCall: failed ? toHeadline(`${failed.name} ${failed.input}`, 200) : failedCall,
    callsSinceFailure,
  };
}
