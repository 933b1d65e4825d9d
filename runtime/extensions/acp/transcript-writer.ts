import type { ToolCallContent, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { recordToolResult, recordToolCall } from '../../work/agent/tool-calls.ts';
import type { ToolCall } from '../../models/types.ts';
import { truncateWithNote, truncate } from '../../lib/text.ts';
import type { AcpAgent } from './record.ts';

/** In characters. The program keeps each call in full; this copy is for display and for prompt history. */
const MAX_LENGTH = { call: 16_000, message: 1_000_000 };
/** Bounds memory if a program never finishes its calls: beyond it, the oldest open call is closed. */
const MAX_OPEN_CALLS = 64;
/** Some programs announce a call before its arguments are complete; others never report that it began. */
const PENDING_CALL_DELAY_MS = 500;

const UNFINISHED_CALL_RESULT = 'The agent never reported the end of this call, so its outcome is unknown.';

function formatContent(content: ToolCallContent): string {
  if (content.type === 'diff') return `Changed ${content.path}.`;
  return content.type === 'content' && content.content.type === 'text' ? content.content.text : '';
}

function formatResult({ content, rawOutput }: ToolCallUpdate): string {
  const text = content?.map(formatContent).join('\n').trim();
  return text || (typeof rawOutput === 'string' ? rawOutput : JSON.stringify(rawOutput ?? undefined)) || '';
}

function formatInput({ title, locations, rawInput }: ToolCallUpdate): string {
  const args = typeof rawInput === 'object' ? rawInput : { input: rawInput };
  const summary = { title: title ? truncate(title, MAX_LENGTH.call) : undefined, path: locations?.[0]?.path };
  const json = JSON.stringify({ ...summary, ...args });
  return json.length <= MAX_LENGTH.call
    ? json
    : JSON.stringify({ ...summary, input: truncateWithNote(json, MAX_LENGTH.call) });
}

interface OpenAcpCall {
  /** All updates merged, since each contains only the changed fields. */
  reported: ToolCallUpdate;
  /** Set once the call is logged. */
  call?: ToolCall;
  logTimer?: NodeJS.Timeout;
}

/** Converts a program's session updates to ordinary transcript messages and events. */
export class AcpTranscriptWriter {
  /** Keyed by the program's `toolCallId`, which it may reuse. */
  readonly #openCalls = new Map<string, OpenAcpCall>();

  constructor(private readonly agent: AcpAgent) {}

  get hasOpenCalls(): boolean {
    return this.#openCalls.size > 0;
  }

  appendText(text: string): void {
    this.agent.draft += text;
    this.agent.recordActivity();
    if (this.agent.draft.length >= MAX_LENGTH.message) this.#flushDraft();
  }

  /** Merges `update` into its call and returns the call. Ignores an update to a call that has ended. */
  updateCall(update: ToolCallUpdate, isNew: boolean): OpenAcpCall | undefined {
    const { toolCallId } = update;
    const openCall = this.#openCalls.get(toolCallId) ?? (isNew ? { reported: update } : undefined);
    if (!openCall) return undefined;
    const changes = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    const { status, rawInput } = (openCall.reported = {
      ...openCall.reported,
      ...Object.fromEntries(changes),
    });
    this.#openCalls.set(toolCallId, openCall);
    this.#flushDraft();

    clearTimeout(openCall.logTimer);
    if ((status ?? 'pending') !== 'pending') this.beginCall(openCall);
    else if (Object.keys(rawInput ?? {}).length > 0)
      openCall.logTimer = setTimeout(() => this.beginCall(openCall), PENDING_CALL_DELAY_MS);
    if (status === 'completed' || status === 'failed')
      this.endCall(toolCallId, formatResult(openCall.reported), status === 'failed');
    const [oldest] = this.#openCalls.size > MAX_OPEN_CALLS ? this.#openCalls.keys() : [];
    if (oldest !== undefined) this.endCall(oldest, UNFINISHED_CALL_RESULT, true);
    return openCall;
  }

  beginCall(openCall: OpenAcpCall): ToolCall {
    clearTimeout(openCall.logTimer);
    if (openCall.call) return openCall.call;
    const { agent } = this;
    const { name, kind } = openCall.reported;
    const id = `call_${agent.id}_${agent.runtime.events.lastSeq}`;
    openCall.call = { id, name: truncate(name ?? kind ?? 'other', 64), input: this.#describeInput(openCall) };
    (agent.progress.openCalls ??= []).push(openCall.call);
    recordToolCall(agent, openCall.call);
    agent.markDirty();
    return openCall.call;
  }

  endCall(toolCallId: string, text: string, isError: boolean): void {
    const openCall = this.#openCalls.get(toolCallId);
    this.#openCalls.delete(toolCallId);
    if (openCall)
      this.#writeCall({ ...this.beginCall(openCall), input: this.#describeInput(openCall) }, text, isError);
    // A successful call is evidence that this run is not in a crash loop.
    if (!isError) this.agent.progress.strikes = undefined;
  }

  /** Gives every open call a result and flushes the draft. Called when a prompt ends, and on recovery. */
  finish(): void {
    for (const openCall of this.#openCalls.values()) this.beginCall(openCall);
    this.#openCalls.clear();
    for (const call of this.agent.progress.openCalls ?? [])
      this.#writeCall(call, UNFINISHED_CALL_RESULT, true);
    this.#flushDraft();
  }

  #describeInput({ reported }: OpenAcpCall): string {
    return this.agent.runtime.redactor.redactJson(formatInput(reported));
  }

  /** Appends a call together with its result: ACP calls can overlap, and transcript calls cannot. */
  #writeCall(call: ToolCall, text: string, isError: boolean): void {
    const { agent } = this;
    agent.progress.openCalls = agent.progress.openCalls?.filter(({ id }) => id !== call.id);
    agent.appendMessage({ role: 'assistant', text: '', calls: [call] });
    recordToolResult(
      agent,
      call,
      truncateWithNote(agent.runtime.redactor.redact(text), MAX_LENGTH.call),
      isError,
    );
    agent.markDirty();
  }

  #flushDraft(): void {
    const { agent } = this;
    const text = agent.runtime.redactor.redact(agent.draft.trim());
    agent.draft = '';
    if (!text) return;
    const appended = agent.appendMessage({ role: 'assistant', text, calls: [] });
    agent.log('assistant_message', { model: agent.profile.model, ...appended });
  }
}
