import type { Defect, ReplyEnding } from '../../../machines/types.ts';
import type { AssistantMessage, ToolCall, ToolMessage } from '../../models/types.ts';
import { truncateToTail } from '../../lib/text.ts';
import type { Inbox } from './inbox.ts';
import { checkOutput, type OutputCheck } from './output-schema.ts';
import { trackRepeatedCalls } from './repeated-calls.ts';
import type { AgentBase } from './types.ts';

interface ValidatedAgent extends AgentBase {
  readonly inbox: Inbox;
  getReplyText(): string | null;
}

const CONTINUE_PROMPT =
  'Continue exactly where you stopped, and repeat nothing: the parts will be joined into one reply.';

function createCorrection({ kind, detail }: Defect, hasPartialAnswer: boolean): string {
  switch (kind) {
    case 'invalid_output':
      return `${detail} Reply again with the whole corrected JSON value, and nothing else.`;
    case 'loop':
      return `Warning: you are in a loop. ${detail} Change the call or your approach, or reply with what blocks you. To wait for something, use one command that waits. If the call keeps repeating, the run will be stopped.`;
    default:
      return `${detail} ${hasPartialAnswer ? CONTINUE_PROMPT : 'Reason briefly, then call a tool or give your answer.'}`;
  }
}

/** Determines whether an agent's last step is an answer or has a defect. The agent machine decides what follows. */
export class ReplyValidator {
  #lastCheck: { answer: string; check: OutputCheck } | undefined;

  constructor(private readonly agent: ValidatedAgent) {}

  recordReply({ text, calls }: AssistantMessage, ending: ReplyEnding): void {
    const { progress } = this.agent.record;
    if (calls.length === 0) {
      const { partialAnswer = '' } = progress;
      // Some models restart from the beginning when they are asked to continue.
      const joined = text.startsWith(partialAnswer) ? text : partialAnswer + text;
      progress.partialAnswer = ending === 'complete' || joined.trim() === '' ? undefined : joined;
      progress.joinedAnswer = ending === 'complete' && joined !== text ? joined : undefined;
    }
    progress.incompleteReplies = ending === 'complete' ? undefined : (progress.incompleteReplies ?? 0) + 1;
  }

  /** Call when every call of the last reply has its result. */
  recordResults(): void {
    const { transcript, record, profile, inbox } = this.agent;
    // An inbox message is new input, and may have interrupted the calls.
    if (inbox.messages.length > 0) return void (record.progress.repeatedCalls = undefined);
    const results = transcript.entriesAfterReply.filter((entry) => entry.role === 'tool');
    const isTracking = record.progress.repeatedCalls !== undefined || results.some(({ isError }) => isError);
    // A playbook has a finite number of steps, so it cannot loop.
    if (!isTracking || profile.models[0]?.isPlaybook) return;
    const step = (transcript.lastReplyEntry?.calls ?? []).flatMap((call): [ToolCall, ToolMessage][] =>
      results.filter(({ callId }) => callId === call.id).map((result) => [call, result]),
    );
    record.progress.repeatedCalls = trackRepeatedCalls(record.progress.repeatedCalls, step);
  }

  /** The last reply's text, appended to the truncated replies before it. Null until the model finishes. */
  getReplyText(): string | null {
    const last = this.agent.transcript.entries.at(-1);
    return last?.role === 'assistant' && last.calls.length === 0 && !last.ending
      ? (this.agent.record.progress.joinedAnswer ?? last.text)
      : null;
  }

  /** True if the next reply will be appended to a truncated one. */
  get hasPartialAnswer(): boolean {
    return this.agent.record.progress.partialAnswer !== undefined;
  }

  /** Returns a suffix for a summary, so that the model can continue a reply that the summary replaces. */
  describePartialAnswer(): string {
    const { partialAnswer } = this.agent.record.progress;
    if (partialAnswer === undefined) return '';
    return `\n\nYour reply is unfinished. ${CONTINUE_PROMPT} So far it ends with:\n${truncateToTail(partialAnswer)}`;
  }

  /** The run's result. Null unless the model has finished with a valid one and the inbox is empty. */
  getAnswer(): string | null {
    const check = this.#checkAnswer();
    return check && 'result' in check ? check.result : null;
  }

  findDefect(): Defect | null {
    const { transcript, record } = this.agent;
    const { incompleteReplies, invalidOutputs = 0, repeatedCalls } = record.progress;
    const last = transcript.entries.at(-1);
    if (last?.role === 'user') return null;

    const reply = transcript.lastReplyEntry;
    // A follow-up turn does not continue the reply on which its run failed.
    if (reply?.ending && incompleteReplies) {
      const detail = {
        output_limit: `The reply was cut off at the output limit of ${reply.outputLimit} tokens.`,
        paused: 'The provider paused the reply.',
        empty: 'The reply was empty.',
      }[reply.ending];
      return {
        kind: reply.calls.length > 0 ? 'cut_off_call' : reply.ending,
        detail,
        count: incompleteReplies,
      };
    }
    if (last?.role === 'tool' && repeatedCalls?.callsSinceFailure === 0 && repeatedCalls.repeatCount > 1) {
      const { failedCall, repeatCount } = repeatedCalls;
      const detail = `This call failed ${repeatCount + 1} times with the same result: ${failedCall}.`;
      return { kind: 'loop', detail, count: repeatCount - 1 };
    }
    const check = this.#checkAnswer();
    if (!check || 'result' in check) return null;
    const detail = `The answer does not satisfy output_schema: ${check.error}.`;
    return { kind: 'invalid_output', detail, count: invalidOutputs + 1 };
  }

  requestCorrection(): void {
    const { agent } = this;
    const defect = this.findDefect();
    if (!defect) return;
    if (defect.kind === 'invalid_output') agent.record.progress.invalidOutputs = defect.count;
    const text = createCorrection(defect, this.hasPartialAnswer);
    const preview = agent.appendMessage({ role: 'user', origin: 'runtime', text });
    agent.log('correction_requested', { ...preview, defect: defect.kind, attempt: defect.count });
  }

  /** Resets the correction counts for a retried run. */
  reset(): void {
    const { progress } = this.agent.record;
    progress.invalidOutputs = progress.repeatedCalls = undefined;
    progress.incompleteReplies &&= 1;
  }

  #checkAnswer(): OutputCheck | null {
    const { agent } = this;
    const answer = agent.inbox.messages.length === 0 ? agent.getReplyText() : null;
    const { outputSchema } = agent.record.spec;
    if (answer === null) return null;
    if (!outputSchema) return { result: answer };
    if (this.#lastCheck?.answer !== answer)
      this.#lastCheck = { answer, check: checkOutput(outputSchema, answer) };
    return this.#lastCheck.check;
  }
}
