import type { ModelFailure, ReplyEnding } from '../../machines/types.ts';
import { parseJson } from '../lib/json.ts';
import { truncate } from '../lib/text.ts';
import type { AssistantMessage } from './types.ts';

/** The finish reasons of all providers, grouped by cause. */
const FINISH_REASONS = {
  answered: /^(stop|end_turn|stop_sequence|eos|eos_token)$/i,
  calledTools: /^(tool_use|tool_calls?|function_call)$/i,
  outputLimit: /^(length|max_tokens|max_output_tokens)$/i,
  paused: /^pause_turn$/i,
  contextOverflow: /^(model_length|(model_)?context_(window|length)_exceeded)$/i,
  transient:
    /^(insufficient_system_resource|abort(ed)?|(network_|server_)?error|incomplete|unexpected_tool_call)$|malformed_/i,
  refused:
    /^(refusal|content_filter|sensitive|(image_)?(safety|recitation|prohibited_content)|blocklist|spii)$/i,
};
type FinishCause = keyof typeof FINISH_REASONS;

const findCause = (reason: string) =>
  (Object.keys(FINISH_REASONS) as FinishCause[]).find((cause) => FINISH_REASONS[cause].test(reason));

const MAX_REFUSAL_CHARACTERS = 300;

interface FinishedReply {
  /** The provider's raw finish reason. */
  reason: string;
  /** The reason that a router's upstream provider gave. */
  upstreamReason: string | undefined;
  /** True if the provider marked the text as a refusal, regardless of `reason`. */
  isRefusal: boolean;
  message: AssistantMessage;
  hasReasoning: boolean;
  /** True if the reported output tokens have reached the request's limit. */
  isAtOutputLimit: boolean;
}

function classifyContent({ message, hasReasoning, isAtOutputLimit }: FinishedReply): ReplyEnding {
  const lastCall = message.calls.at(-1);
  // Some servers report `tool_calls` for a call that the limit truncated.
  if (lastCall)
    return isAtOutputLimit && parseJson(lastCall.input) === undefined ? 'output_limit' : 'complete';
  if (message.text.trim() !== '') return 'complete';
  return hasReasoning ? 'output_limit' : 'empty';
}

/** Classifies a reply whose stream has a finish reason. Only a known success reason yields `complete`. */
export function classifyEnding(model: string, reply: FinishedReply): ReplyEnding | ModelFailure {
  const { upstreamReason = '', message } = reply;
  // A router reports some of its upstream provider's failures as `stop`.
  const hidesFailure = !['answered', 'calledTools', undefined].includes(findCause(upstreamReason));
  const reason = hidesFailure ? upstreamReason : reply.reason;
  const createModelFailure = (
    text: string,
    retryable = false,
    exitClass: ModelFailure['exitClass'] = 'api_error',
  ) => ({
    message: `${model} ${text}`,
    exitClass,
    retryable,
  });

  const cause = findCause(reason);
  if (cause === 'refused' || reply.isRefusal) {
    const quoted = message.text.trim() ? `: ${truncate(message.text, MAX_REFUSAL_CHARACTERS)}` : '.';
    return createModelFailure(`declined to answer (${cause === 'answered' ? 'refusal' : reason})${quoted}`);
  }
  switch (cause) {
    case 'answered':
      return classifyContent(reply);
    case 'calledTools':
      return message.calls.length > 0
        ? classifyContent(reply)
        : createModelFailure(`ended its reply with "${reason}", but sent no tool call.`, true);
    case 'outputLimit':
      return 'output_limit';
    case 'paused':
      return 'paused';
    case 'contextOverflow':
      return createModelFailure(
        `filled its context window before the reply was complete (${reason}).`,
        false,
        'context_overflow',
      );
    case 'transient':
      return createModelFailure(`stopped before the reply was complete (${reason}).`, true);
    case undefined:
      return createModelFailure(`ended its reply with the unknown finish reason "${truncate(reason, 100)}".`);
  }
}
