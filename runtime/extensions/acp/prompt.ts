import type {
  PromptResponse,
  RequestPermissionOutcome,
  RequestPermissionRequest,
  SessionUpdate,
} from '@agentclientprotocol/sdk';
import { createActor } from 'xstate';
import {
  acpPromptMachine,
  type AcpPromptPort,
  type PromptCancelCause,
} from '../../../machines/acp-prompt.ts';
import type { AcpConnection, PromptListener } from './connection.ts';
import { findExhaustedBudget, AcpUsageMeter } from './usage-meter.ts';
import {
  requestApproval,
  chooseOption,
  resolveFileAccess,
  formatApprovalSubject,
  getScript,
} from './permission.ts';
import type { AcpAgent, AcpSession } from './record.ts';
import { AcpTranscriptWriter } from './transcript-writer.ts';

export interface PromptResult {
  response?: PromptResponse;
  error?: unknown;
  /** Why Troupe cancelled it, if it did. */
  cancelledFor?: PromptCancelCause | undefined;
}

/** The port of one prompt's machine. It converts the program's updates to messages, charges and events. */
export class AcpPrompt implements PromptListener, AcpPromptPort {
  readonly actor = createActor(acpPromptMachine, { input: { port: this } });
  readonly #writer: AcpTranscriptWriter;
  readonly #meter: AcpUsageMeter;
  readonly #requestController = new AbortController();

  constructor(
    private readonly agent: AcpAgent,
    private readonly connection: AcpConnection,
    session: AcpSession,
  ) {
    this.#writer = new AcpTranscriptWriter(agent);
    this.#meter = new AcpUsageMeter(agent, session);
  }

  send(text: string, signal: AbortSignal): Promise<PromptResult> {
    const { agent } = this;
    const source = { host: agent, work: agent, name: 'prompt', isBackground: true };
    return agent.runtime.changeRecorder.record(source, () => this.#exchange(text, signal));
  }

  async #exchange(text: string, signal: AbortSignal): Promise<PromptResult> {
    this.actor.start();
    const cancelForSteer = () => this.actor.send({ type: 'STEER' });
    const responding = this.connection.prompt(text, this);
    if (signal.aborted) cancelForSteer();
    else signal.addEventListener('abort', cancelForSteer);
    const result: PromptResult = await responding.then(
      (response) => ({ response }),
      (error: unknown) => ({ error }),
    );
    signal.removeEventListener('abort', cancelForSteer);
    this.actor.send({ type: 'SETTLED' });
    this.#writer.finish();
    this.#meter.recordResponse(result.response);
    return { ...result, cancelledFor: this.actor.getSnapshot().context.cancelledFor };
  }

  handleUpdate(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        if (update.content.type === 'text') this.#writer.appendText(update.content.text);
        break;
      case 'tool_call':
      case 'tool_call_update':
        this.#writer.updateCall(update, update.sessionUpdate === 'tool_call');
        this.cancelIfPaused();
        break;
      case 'usage_update':
        this.#meter.recordUpdate(update);
        if (findExhaustedBudget(this.agent)) this.actor.send({ type: 'OVER_BUDGET' });
        break;
      default:
        this.agent.recordActivity();
    }
  }

  async requestPermission(
    { toolCall, options }: RequestPermissionRequest,
    requestSignal: AbortSignal,
  ): Promise<RequestPermissionOutcome> {
    const call = this.#writer.updateCall(toolCall, true) ?? { reported: toolCall };
    const signal = AbortSignal.any([requestSignal, this.#requestController.signal]);
    const file = resolveFileAccess(this.agent, call.reported);
    const { id } = this.#writer.beginCall(call);
    const result = await requestApproval(
      this.agent,
      id,
      formatApprovalSubject(call.reported),
      signal,
      file,
      getScript(call.reported),
    );
    if (result.state === 'failed') this.#writer.endCall(toolCall.toolCallId, result.text, true);
    this.cancelIfPaused();
    return chooseOption(options, result);
  }

  cancelIfPaused(): void {
    const { loop, runtime } = this.agent;
    if (loop.pauseRequested || runtime.drain.isDraining) this.actor.send({ type: 'PAUSE' });
  }

  hasOpenCalls(): boolean {
    return this.#writer.hasOpenCalls;
  }

  sendCancel(): void {
    this.connection.cancel();
  }

  withdrawRequests(): void {
    this.#requestController.abort();
  }

  killProgram(): void {
    this.connection.kill();
  }
}
