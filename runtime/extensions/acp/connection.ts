import { ReadableStream } from 'node:stream/web';
import { setImmediate } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import type { ExitClass } from '../../../machines/types.ts';
import { type Crash, describeExit } from '../../models/executors/executor.ts';
import { StderrFile } from '../../models/executors/stderr-file.ts';
import { PACKAGE_INFO } from '../../lib/package-info.ts';
import type { ProgramHandle } from '../../os/processes/command.ts';
import { getErrorMessage } from '../../lib/refusal.ts';
import { truncate } from '../../lib/text.ts';
import { waitWithTimeout } from '../../lib/async.ts';

/** Receives the program's notifications and requests during a prompt. */
export interface PromptListener {
  handleUpdate(update: acp.SessionUpdate): void;
  requestPermission(
    request: acp.RequestPermissionRequest,
    signal: AbortSignal,
  ): Promise<acp.RequestPermissionOutcome>;
}

/** Time for a program to save its session and exit after its stdin is closed. */
const EXIT_TIMEOUT_MS = 1000;
/** Time for a program to finish its cancelled prompt before it is killed. */
const FINAL_USAGE_TIMEOUT_MS = 500;
const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
const AUTH_REQUIRED = acp.RequestError.authRequired().code;

/** One process of an ACP agent, and the connection to it. */
export class AcpConnection {
  /** Resolves when the process tree has exited, with the crash to report if the exit was unexpected. */
  readonly terminated: Promise<Crash>;

  readonly #client: acp.ClientConnection;
  #capabilities: acp.InitializeResponse | undefined;
  #sessionId = '';
  #listener: PromptListener | undefined;
  #lastResponse: Promise<unknown> | undefined;

  constructor(
    readonly program: ProgramHandle,
    private readonly name: string,
    stderrPath: string,
  ) {
    const { stdin, stdout } = program;
    // A write fails only after the program has exited, which `terminated` reports.
    stdin.on('error', () => {});
    const input = new WritableStream<Uint8Array>({ write: (bytes) => void stdin.write(bytes) });
    const output = ReadableStream.from<Uint8Array>(stdout) as Parameters<typeof acp.ndJsonStream>[1];
    this.#client = acp
      .client({ name: PACKAGE_INFO.name })
      .onNotification('session/update', ({ params }) => {
        if (params.sessionId === this.#sessionId) this.#listener?.handleUpdate(params.update);
      })
      .onRequest('session/request_permission', async ({ params, signal }) => ({
        outcome: (await this.#listener?.requestPermission(params, signal)) ?? { outcome: 'cancelled' },
      }))
      .connect(acp.ndJsonStream(input, output, { maxMessageBytes: MAX_MESSAGE_BYTES }));
    this.terminated = this.#waitForExit(stderrPath);
  }

  get isOpen(): boolean {
    return !this.#client.signal.aborted;
  }

  /** Resumes `previousSessionId` if the program supports it, or creates a session. Returns the id. */
  async openSession(
    cwd: string,
    previousSessionId: string | undefined,
    authMethod: string | undefined,
  ): Promise<string> {
    const { agent } = this.#client;
    const { PROTOCOL_VERSION: protocolVersion } = acp;
    const initializeRequest: acp.InitializeRequest = { protocolVersion, clientInfo: PACKAGE_INFO };
    const capabilities = await agent.request('initialize', initializeRequest);
    this.#capabilities = capabilities;
    if (capabilities.protocolVersion !== protocolVersion)
      throw new Error(
        `Unsupported ACP version ${capabilities.protocolVersion}: expected ${protocolVersion}.`,
      );
    if (authMethod) {
      await agent.request('authenticate', { methodId: authMethod }).catch((error: unknown) => {
        throw error instanceof acp.RequestError
          ? acp.RequestError.authRequired(error.data, error.message)
          : error;
      });
    }

    const { sessionCapabilities, loadSession } = capabilities.agentCapabilities ?? {};
    const method = sessionCapabilities?.resume ? 'session/resume' : loadSession && 'session/load';
    const sessionRequest: acp.NewSessionRequest = { cwd, mcpServers: [] };
    if (previousSessionId !== undefined && method) {
      try {
        await agent.request(method, { ...sessionRequest, sessionId: previousSessionId });
        return (this.#sessionId = previousSessionId);
      } catch {
        // The program has lost the session. The next prompt includes the history instead.
      }
    }
    return (this.#sessionId = (await agent.request('session/new', sessionRequest)).sessionId);
  }

  async prompt(text: string, listener: PromptListener): Promise<acp.PromptResponse> {
    this.#listener = listener;
    try {
      const prompt = [{ type: 'text' as const, text }];
      const response: Promise<acp.PromptResponse> = this.#client.agent.request('session/prompt', {
        sessionId: this.#sessionId,
        prompt,
      });
      this.#lastResponse = response;
      return await response;
    } finally {
      // The SDK can resolve a response before it dispatches the updates that preceded it.
      await setImmediate();
      this.#listener = undefined;
    }
  }

  cancel(): void {
    this.#client.agent.notify('session/cancel', { sessionId: this.#sessionId }).catch(() => {});
  }

  kill(): void {
    this.program.kill();
  }

  /** Many programs report their cost only as a prompt ends, so an immediate kill would leave it uncharged. */
  async killAfterPrompt(): Promise<void> {
    await waitWithTimeout(FINAL_USAGE_TIMEOUT_MS, Promise.allSettled([this.#lastResponse]));
    this.kill();
  }

  /** Closes stdin, waits up to `EXIT_TIMEOUT_MS` for an exit, then kills the process tree. */
  async close(): Promise<Crash> {
    this.program.stdin.end();
    await waitWithTimeout(EXIT_TIMEOUT_MS, this.program.exited);
    this.kill();
    return this.terminated;
  }

  /** Converts an error response from the program to an exit class and a message for the operator. */
  describeError(error: unknown, defaultExitClass: ExitClass): { exitClass: ExitClass; text: string } {
    const { code, data } = error instanceof acp.RequestError ? error : { code: null, data: null };
    const detail = truncate(`${getErrorMessage(error)}${data ? ` ${JSON.stringify(data)}` : ''}`, 2000);
    if (code !== AUTH_REQUIRED)
      return {
        exitClass: defaultExitClass,
        text: `${this.name} failed: ${detail}${this.program.sandboxHint}`,
      };
    const methods = this.#capabilities?.authMethods?.map(({ id }) => id).join(', ');
    const methodHint = methods ? ` Its values for auth_method are: ${methods}.` : '';
    return {
      exitClass: 'model_access_error',
      text: `${this.name} is not signed in (${detail}). Sign it in as the daemon's user, or name its key in secrets_env.${methodHint}${this.program.sandboxHint}`,
    };
  }

  async #waitForExit(stderrPath: string): Promise<Crash> {
    const { program, name } = this;
    const stderr = new StderrFile(stderrPath, program.stderr);
    // The pipe and the process end independently: a child can inherit the pipe and outlive the program.
    void this.#client.closed.then(() => this.close());
    const exit = await program.exited;
    const reason: unknown = this.#client.signal.reason;
    this.kill();
    const [tail] = await Promise.all([stderr.close({ keepEmpty: false }), program.treeExited]);
    this.#client.close();
    program.stdout.destroy();

    const exitDescription =
      reason instanceof acp.MessageTooLargeError
        ? `sent a message of more than ${MAX_MESSAGE_BYTES} bytes, and was ended`
        : describeExit(exit);
    return {
      exitClass: 'process_crash',
      message: `${name} ${exitDescription}.`,
      exitCode: exit.code,
      signal: exit.signal,
      stderrPath: tail ? stderrPath : null,
      stderrTail: tail || null,
    };
  }
}
