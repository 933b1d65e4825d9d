import { randomUUID } from 'node:crypto';
import { getErrorMessage } from '../lib/refusal.ts';
import { localExecutor } from '../models/executors/local.ts';
import { callPlaybook, createReply } from '../models/playbook.ts';
import type {
  AssistantMessage,
  Message,
  ModelCallOptions,
  ModelRequest,
  ModelResult,
} from '../models/types.ts';
import type { AgentSpec } from '../work/agent/record.ts';
import type { ExecutorProvider } from '../work/types.ts';
import type { MockContext, TestClock } from './test-clock.ts';

export interface ModelCall extends MockContext {
  task: string;
  /** The number of earlier replies in `messages`. It is the same when a call is repeated after a crash. */
  step: number;
  system: string;
  /** The conversation so far, with its tool results. */
  messages: readonly Message[];
}

/** A string is the reply's text, and `callTool(...)` is a tool call. Any other value is sent as JSON. */
export type ModelReply =
  string | number | boolean | null | { [key: string]: unknown } | readonly unknown[] | ScriptedToolCall;

/** A reply, or a function that returns one. An error that it throws fails the run, as a provider's would. */
export type ModelScript = ModelReply | ((call: ModelCall) => ModelReply | Promise<ModelReply>);

class ScriptedToolCall {
  constructor(
    readonly name: string,
    readonly args: object,
  ) {}
}

/** A reply that calls a tool. An array of these calls several at once. */
export const callTool = (name: string, args: object = {}): ScriptedToolCall =>
  new ScriptedToolCall(name, args);

const runScript = (script: ModelScript, call: ModelCall) =>
  typeof script === 'function' ? script(call) : script;

/** A script that gives each run of the agent these replies, in order. */
export const replyInOrder =
  (...scripts: ModelScript[]): ModelScript =>
  (call) => {
    const script = scripts[call.step];
    if (script !== undefined) return runScript(script, call);
    throw new Error(
      `replyInOrder has ${scripts.length} replies, and the agent requested reply ${call.step + 1}.`,
    );
  };

function toMessage(reply: ModelReply): AssistantMessage {
  const calls = [reply as unknown]
    .flat()
    .filter((entry) => entry instanceof ScriptedToolCall)
    .map(({ name, args }) => ({ id: `call_${randomUUID().slice(-12)}`, name, input: JSON.stringify(args) }));
  const text = calls.length > 0 ? '' : typeof reply === 'string' ? reply : JSON.stringify(reply);
  return { role: 'assistant', text, calls };
}

/** Runs an agent in this process, whatever its mode, and answers its model calls from `scripts`. */
export function createScriptedExecutors(
  scripts: Readonly<Record<string, ModelScript>>,
  clock: TestClock,
): ExecutorProvider {
  async function callModel(
    { agent, task }: AgentSpec,
    request: ModelRequest,
    options: ModelCallOptions,
  ): Promise<ModelResult> {
    const { source, system, messages, purpose } = request;
    const script = Object.hasOwn(scripts, agent) ? scripts[agent] : undefined;
    if (purpose === 'summary') return callPlaybook([], request, options);
    if (script === undefined && source.kind === 'playbook')
      return callPlaybook(
        source.steps.map((step) => ({ ...step, wait_seconds: 0 })),
        request,
        options,
      );
    try {
      if (script === undefined)
        throw new Error(`Agent "${agent}" has no script, and a test calls no provider. Set models.${agent}.`);
      const step = messages.filter(({ role }) => role === 'assistant').length;
      const reply = await runScript(script, {
        task,
        step,
        system,
        messages,
        ...clock.createMockContext(options.signal),
      });
      if (reply === undefined) throw new Error(`The script of agent "${agent}" returned undefined.`);
      return createReply(request, toMessage(reply), null);
    } catch (error) {
      if (options.signal.aborted) return { kind: 'aborted', usage: null };
      const failure = { message: getErrorMessage(error), exitClass: 'api_error', retryable: false } as const;
      return { kind: 'failed', failure, usage: null, accepted: false };
    }
  }
  return {
    open: ({ record }) =>
      Promise.resolve({ ...localExecutor, callModel: (...call) => callModel(record.spec, ...call) }),
  };
}
