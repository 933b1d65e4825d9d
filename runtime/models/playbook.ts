import { randomUUID } from 'node:crypto';
import { isRecord, parseJson, getValueAtPath } from '../lib/json.ts';
import { getErrorMessage } from '../lib/refusal.ts';
import type { PlaybookStep } from './config.ts';
import {
  stringifyValue,
  fillCommand,
  fillJson,
  fillText,
  type PlaceholderLookup,
  listPlaceholders,
} from './placeholders.ts';
import type {
  AssistantMessage,
  ModelCallOptions,
  Message,
  ModelRequest,
  ModelResult,
  ToolCall,
  Usage,
} from './types.ts';

const CHARACTERS_PER_TOKEN = 4;
const SUMMARY = 'A playbook played its earlier steps here.';

const ECHO: PlaybookStep = { say: '{{last}}' };
const ACKNOWLEDGE_MESSAGE: PlaybookStep = { say: 'Received: {{last}}' };
const ACKNOWLEDGE_RESULT: PlaybookStep = { say: 'Done: {{result}}' };

/**
 * Stored in each reply's `echo`. A summary replaces everything before the last reply, including the
 * messages that determine the step index and the placeholder values of later steps.
 */
interface PlaybookCursor {
  played: number;
  values?: Record<string, unknown>;
}

/** Returns the number of steps that have run since the turn's prompt. */
function getStepIndex(messages: readonly Message[]): number {
  let replyCount = 0;
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index];
    if (message?.role === 'user' && message.origin === undefined) break;
    if (message?.role !== 'assistant') continue;
    const played = getValueAtPath(message.echo, ['played']);
    if (typeof played === 'number') return played + replyCount;
    replyCount++;
  }
  return replyCount;
}

function readValue(message: Message, name: string): unknown {
  if (message.role === 'assistant') return getValueAtPath(message.echo, ['values', name]);
  if (message.role === 'tool') {
    const [root, ...path] = name.split('.');
    if (root !== 'result') return undefined;
    return path.length === 0 ? message.text : getValueAtPath(parseJson(message.text), path);
  }
  if (message.origin === 'summary') return undefined;
  return name === 'last' || (name === 'message' && message.origin === undefined) ? message.text : undefined;
}

function findLatestValue(messages: readonly Message[], name: string): unknown {
  let value: unknown;
  messages.findLast((message) => (value = readValue(message, name)) !== undefined);
  return value;
}

function createCursor(steps: readonly PlaybookStep[], messages: readonly Message[]): PlaybookCursor {
  const played = getStepIndex(messages) + 1;
  if (played >= steps.length) return { played };
  // A summary retains the last reply's tool results, so `result` needs no copy.
  const needed = listPlaceholders(JSON.stringify(steps.slice(played))).filter((name) => name !== 'result');
  return {
    played,
    values: Object.fromEntries(needed.map((name) => [name, findLatestValue(messages, name)])),
  };
}

function createToolCalls(step: PlaybookStep, messages: readonly Message[]): ToolCall[] {
  const getRequiredValue: PlaceholderLookup = (name) => {
    const value = findLatestValue(messages, name);
    if (value !== undefined) return value;
    const latest = stringifyValue(findLatestValue(messages, 'result') ?? 'none').slice(0, 200);
    throw new Error(
      `A playbook step needs {{${name}}}, which has no value. The latest tool result: ${latest}`,
    );
  };
  return (step.calls ?? []).map(({ tool, args }) => {
    const input = fillJson(args, getRequiredValue);
    if (tool === 'shell' && typeof args.command === 'string' && isRecord(input)) {
      input.command = fillCommand(args.command, getRequiredValue);
    }
    return { id: `call_${randomUUID().slice(-12)}`, name: tool, input: JSON.stringify(input) };
  });
}

const countCharacters = (message: Message) =>
  message.text.length +
  (message.role === 'assistant' ? message.calls.reduce((sum, call) => sum + call.input.length, 0) : 0);

const toUsage = (inputTokens: number, outputTokens: number): Usage => ({
  inputTokens,
  outputTokens,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
});

export function createReply(
  request: ModelRequest,
  message: AssistantMessage,
  declared: Usage | null,
): ModelResult {
  const promptSize = request.messages.reduce(
    (sum, earlier) => sum + countCharacters(earlier),
    request.system.length,
  );
  const usage =
    declared ??
    toUsage(
      Math.ceil(promptSize / CHARACTERS_PER_TOKEN),
      Math.min(request.maxOutputTokens, Math.ceil(countCharacters(message) / CHARACTERS_PER_TOKEN)),
    );
  return { kind: 'replied', message, usage, ending: 'complete' };
}

function getCurrentStep(steps: readonly PlaybookStep[], messages: readonly Message[]): PlaybookStep {
  if (steps.length === 0) return ECHO;
  return (
    steps[getStepIndex(messages)] ??
    (messages.at(-1)?.role === 'tool' ? ACKNOWLEDGE_RESULT : ACKNOWLEDGE_MESSAGE)
  );
}

function runStep(
  steps: readonly PlaybookStep[],
  request: ModelRequest,
  { onDelta }: ModelCallOptions,
): ModelResult {
  const step = getCurrentStep(steps, request.messages);
  const usage = step.usage ? toUsage(step.usage.input_tokens, step.usage.output_tokens) : null;
  const getOptionalValue: PlaceholderLookup = (name) => findLatestValue(request.messages, name) ?? '(none)';
  try {
    const text = fillText(step.say ?? '', getOptionalValue);
    if (text) onDelta('text', text);
    if (step.fail !== undefined) throw new Error(fillText(step.fail, getOptionalValue));
    const message: AssistantMessage = {
      role: 'assistant',
      text,
      calls: createToolCalls(step, request.messages),
    };
    if (step !== ECHO) message.echo = createCursor(steps, request.messages);
    return createReply(request, message, usage);
  } catch (error) {
    const failure = { message: getErrorMessage(error), exitClass: 'api_error', retryable: false } as const;
    return { kind: 'failed', failure, usage, accepted: usage !== null };
  }
}

/** Thousands of agents may wait concurrently, so each wait allocates only one timer and one listener. */
function runStepAfter(
  seconds: number,
  steps: readonly PlaybookStep[],
  request: ModelRequest,
  options: ModelCallOptions,
) {
  return new Promise<ModelResult>((resolve) => {
    const timer = setTimeout(finishWait, seconds * 1000);
    options.signal.addEventListener('abort', finishWait);
    function finishWait() {
      clearTimeout(timer);
      options.signal.removeEventListener('abort', finishWait);
      resolve(options.signal.aborted ? { kind: 'aborted', usage: null } : runStep(steps, request, options));
    }
  });
}

/** Runs the next step. It is stateless: the step index is derived from `request.messages`. */
export function callPlaybook(
  steps: readonly PlaybookStep[],
  request: ModelRequest,
  options: ModelCallOptions,
): Promise<ModelResult> {
  if (request.purpose === 'summary')
    return Promise.resolve(createReply(request, { role: 'assistant', text: SUMMARY, calls: [] }, null));
  const seconds = getCurrentStep(steps, request.messages).wait_seconds;
  return seconds
    ? runStepAfter(seconds, steps, request, options)
    : Promise.resolve(runStep(steps, request, options));
}
