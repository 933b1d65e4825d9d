import { isDeepStrictEqual } from 'node:util';
import { type AgentRecord, isAgent, getThreadId } from '../../work/agent/record.ts';
import { Transcript } from '../../work/agent/transcript.ts';
import { parseJson } from '../../lib/json.ts';
import type { Message } from '../../models/types.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { TranscriptEntry } from '../../tree/tables/messages.ts';
import type { WorkRecord } from '../../tree/record.ts';

interface RecordedCall {
  tool: string;
  args: unknown;
  result: string;
  isError: boolean;
}

/** The data needed to replay a run. It is a copy, so it remains after the run is archived. */
export interface Recording {
  /** The conversation that the run continued. */
  earlier: Message[];
  /** Its prompt, followed by any steering that it read. */
  task: string;
  calls: RecordedCall[];
  /** Null if the run did not succeed. */
  answer: string | null;
}

const MAX_CHARACTERS = 1_000_000;

const createRefusal = ({ id }: WorkRecord, reason: string) =>
  new Refusal('invalid', `w${id} cannot be a case: ${reason}.`);

/** Why `record` cannot be saved as a case, or undefined. Does not inspect its transcript. */
export function getUnrecordableReason(record: WorkRecord): string | undefined {
  if (!isAgent(record)) return "it is not an agent's run";
  if (record.variant) return `it is a special kind of run (${record.variant}), which cannot be replayed`;
  if (record.endedAt === null) return 'it has not ended';
  if (!record.progress.prompted) return 'it never began';
  if (record.spec.role === 'follow_up') return 'it is a follow-up turn, which has no prompt of its own';
  if (record.spec.prompt !== undefined || record.spec.grants || record.spec.probe)
    return "it did not run with its agent's own prompt and tools";
  return undefined;
}

/** Omits the fields that are valid only for the original thread or provider, such as signed reasoning. */
function toMessage({ keeps, contextPct, count, ending, outputLimit, ...message }: TranscriptEntry): Message {
  return message.role === 'assistant' ? { ...message, reasoning: undefined, echo: undefined } : message;
}

function assertSize(run: WorkRecord, characters: number): void {
  if (characters > MAX_CHARACTERS)
    throw createRefusal(run, `its conversation and tool results are over ${MAX_CHARACTERS} characters`);
}

export function assertRecordable(record: WorkRecord): asserts record is AgentRecord {
  const reason = getUnrecordableReason(record);
  if (reason) throw createRefusal(record, reason);
}

export function recordRun({ messages }: OperationContext, run: AgentRecord): Recording {
  const thread = getThreadId(run);
  const userMessages: string[] = [];
  const inputs = new Map<string, string>();
  const calls: RecordedCall[] = [];
  let firstMessageId = Infinity;
  let size = 0;
  for (const { id, message } of messages.selectWhere('thread = ? AND work = ? ORDER BY id', thread, run.id)) {
    firstMessageId = Math.min(firstMessageId, id);
    assertSize(run, (size += message.text.length));
    if (message.role === 'assistant') {
      for (const call of message.calls) inputs.set(call.id, call.input);
    } else if (message.role === 'tool') {
      const args = parseJson(inputs.get(message.callId)?.trim() || '{}');
      calls.push({ tool: message.name, args, result: message.text, isError: message.isError });
    } else if (message.origin === 'child') {
      throw createRefusal(
        run,
        'it read the result of a sub-agent or background command, which a replay does not start',
      );
    } else if (message.origin !== 'summary' && message.origin !== 'runtime') userMessages.push(message.text);
  }

  const earlierTranscript = new Transcript(messages, thread);
  earlierTranscript.load(firstMessageId);
  const answer = run.outcome?.state === 'succeeded' ? run.outcome.text : null;
  const recording = {
    earlier: earlierTranscript.entries.map(toMessage),
    task: userMessages.join('\n\n'),
    calls,
    answer,
  };
  assertSize(run, JSON.stringify(recording).length);
  return recording;
}

/** The index of the first matching call not in `usedIndexes`, or -1. Repeated calls get results in order. */
export const findCallIndex = (
  { calls }: Recording,
  tool: string,
  args: unknown,
  usedIndexes: readonly number[],
): number =>
  calls.findIndex(
    (call, index) => call.tool === tool && !usedIndexes.includes(index) && isDeepStrictEqual(call.args, args),
  );
