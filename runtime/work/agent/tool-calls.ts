import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import type { ParkReason } from '../../../machines/types.ts';
import { isRecord, parseJson } from '../../lib/json.ts';
import type { ToolCall } from '../../models/types.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { truncateWithNote, truncate, toHeadline } from '../../lib/text.ts';
import { logToolCall, ToolCallWork } from '../tool-call.ts';
import type { ToolHost } from '../types.ts';
import type { Inbox } from './inbox.ts';
import type { ReplyValidator } from './reply-validator.ts';
import type { AgentBase } from './types.ts';

type ToolCallingAgent = AgentBase & ToolHost & { readonly inbox: Inbox; readonly validator: ReplyValidator };

function parseInput({ name, input }: ToolCall): unknown {
  try {
    return JSON.parse(input.trim() || '{}');
  } catch (error) {
    throw new Refusal('invalid', `The arguments for ${name} are not valid JSON: ${getErrorMessage(error)}`);
  }
}

/** Throws if the output limit truncated `call`, that is, if its arguments are invalid JSON or empty. */
function assertNotCutOff({ transcript }: AgentBase, call: ToolCall): void {
  const { ending, outputLimit, calls } = transcript.lastReplyEntry ?? {};
  if (ending !== 'output_limit' || calls?.at(-1)?.id !== call.id) return;
  const args = parseJson(call.input);
  if (isRecord(args) && Object.keys(args).length > 0) return;
  throw new Refusal(
    'invalid',
    `This call was not run: your reply was cut off in its arguments, at the output limit of ${outputLimit} tokens. The same call would be cut off again. Split the work into smaller calls: for instance, write a long file in parts.`,
  );
}

export function recordToolCall(agent: AgentBase, { id, name, input }: ToolCall): void {
  const { progress } = agent.record;
  logToolCall(agent, id, name, input);
  progress.toolCalls = (progress.toolCalls ?? 0) + 1;
  progress.lastTool = toHeadline(`${name} ${input}`, 120);
}

/** Appends a call's result to the transcript and the event log. */
export function recordToolResult(
  agent: AgentBase,
  { id: callId, name }: ToolCall,
  text: string,
  isError: boolean,
): void {
  const { messageId } = agent.appendMessage({ role: 'tool', callId, name, text, isError });
  agent.log('tool_result', {
    callId,
    tool: name,
    summary: truncate(text, PREVIEW_LENGTH.tool),
    isError,
    messageId,
  });
}

/** Runs the tool calls of an agent's last reply. Providers reject a transcript with an unanswered call. */
export class ToolCallRunner {
  /** Keyed by call id. */
  readonly #liveCalls = new Map<string, ToolCallWork>();
  /** The park reason that was last sent to the agent's machine. */
  #parkedOn: ParkReason | undefined;
  /** The open calls that have not started, in the order of the reply. */
  #pendingCalls: ToolCall[] = [];
  #isStarting = false;

  constructor(private readonly agent: ToolCallingAgent) {
    for (const child of agent.children) {
      if (child.is('tool_call') && child.isLive) this.#liveCalls.set(child.record.spec.callId, child);
    }
  }

  /** Runs the open calls concurrently, except that a file write runs alone, after all earlier calls. */
  run(): void {
    const { agent } = this;
    // A restored call may have parked before the agent's machine could handle PARK.
    this.#parkedOn = undefined;
    this.#pendingCalls = [...agent.transcript.openCalls];
    if (agent.inbox.hasInterrupt) this.interrupt();
    this.update();
  }

  interrupt(): void {
    const skipped = this.#pendingCalls.splice(0).filter(({ id }) => !this.#liveCalls.has(id));
    for (const call of this.#liveCalls.values()) call.cancel('A steering message interrupted it.');
    for (const { id } of skipped)
      this.completeCall(id, {
        text: 'This call was not run: a steering message arrived first.',
        isError: true,
      });
  }

  /** For a kill without cascade: cancels queued and parked calls, and lets running ones continue. */
  cancelWaitingCalls(): void {
    for (const call of this.#liveCalls.values())
      if (call.phase !== 'running') call.cancel('Its agent was killed.');
  }

  completeCall(callId: string, { text, isError }: { text: string; isError: boolean }): void {
    const { agent } = this;
    const call = agent.transcript.openCalls.find(({ id }) => id === callId);
    if (!call) return;
    this.#liveCalls.delete(callId);
    const isPaginated = !isError && agent.permissions.tools.get(call.name)?.pagesResult;
    recordToolResult(agent, call, isPaginated ? text : truncateWithNote(text, agent.resultLimit), isError);
    if (agent.transcript.openCalls.length === 0) agent.validator.recordResults();
    this.update();
  }

  /** Records an error result for each open call that would otherwise never get a result. */
  failOpenCalls(text: string): void {
    for (const { id } of this.agent.transcript.openCalls) {
      if (!this.#liveCalls.has(id)) this.completeCall(id, { text, isError: true });
      else if (!this.agent.isLive) {
        this.completeCall(id, {
          text: 'The agent was killed and this call was left running. Its outcome is unknown.',
          isError: true,
        });
      }
    }
  }

  /** Starts the calls that can now run, and sends PARK, UNPARK or CALLS_ENDED as their state requires. */
  update(): void {
    const { agent } = this;
    if (this.#isStarting) return;
    this.#isStarting = true;
    try {
      this.#startPending();
    } finally {
      this.#isStarting = false;
    }
    const parkedOn = this.#getParkReason();
    if (parkedOn !== this.#parkedOn) {
      this.#parkedOn = parkedOn;
      agent.send(parkedOn ? { type: 'PARK', reason: parkedOn } : { type: 'UNPARK' });
    }
    if (agent.transcript.openCalls.length === 0) agent.send({ type: 'CALLS_ENDED' });
  }

  #startPending(): void {
    const { agent } = this;
    const writesFiles = ({ name }: ToolCall) => agent.permissions.tools.get(name)?.writesFiles;
    for (let call; (call = this.#pendingCalls[0]) && agent.isLive && !agent.isStopRequested;) {
      const { openCalls } = agent.transcript;
      // A running write is always the first open call.
      const [first] = openCalls;
      const isOpen = openCalls.includes(call);
      if (isOpen && first && first !== call && (writesFiles(call) || writesFiles(first))) return;
      this.#pendingCalls.shift();
      if (isOpen) this.#startCall(call);
    }
  }

  #startCall(call: ToolCall): void {
    const { agent } = this;
    try {
      assertNotCutOff(agent, call);
      const createCall = () =>
        ToolCallWork.create(agent, { callId: call.id, tool: call.name, args: parseInput(call) });
      this.#liveCalls.getOrInsertComputed(call.id, createCall).start();
    } catch (error) {
      this.completeCall(call.id, { text: getErrorMessage(error), isError: true });
    }
  }

  /** Returns a park reason if all live calls are parked. `approval` takes precedence. */
  #getParkReason(): ParkReason | undefined {
    let reason: ParkReason | undefined;
    for (const { parkedOn } of this.#liveCalls.values()) {
      if (!parkedOn) return undefined;
      if (!reason || parkedOn === 'approval') reason = parkedOn;
    }
    return reason;
  }
}
