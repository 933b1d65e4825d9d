import { SHARE_ENV, Worker } from 'node:worker_threads';
import { createEffectClient, type MessageTransport, type RemoteEffects } from './executors/protocol.ts';
import { callModel } from './call.ts';
import type { ModelCallOptions, ModelRequest, ModelResult } from './types.ts';

interface TextPort {
  postMessage(text: string): void;
  on(event: 'message', listener: (text: string) => void): unknown;
}

/** Sends JSON text, which is faster between threads than a structured clone. */
export const createPortLink = <Out, In>(port: TextPort): MessageTransport<Out, In> => ({
  send: (message) => port.postMessage(JSON.stringify(message)),
  listen: (receive) => port.on('message', (text) => receive(JSON.parse(text) as In)),
});

/** Makes provider calls on a worker thread, because parsing their streams is half of a step's CPU time. */
class ProviderThread {
  /** Undefined while the thread is running. */
  exitReason: string | undefined;
  readonly #worker = new Worker(new URL('./provider-thread-main.js', import.meta.url), {
    env: SHARE_ENV,
    // An embedding program's Node flags apply only to its own entry file.
    execArgv: [],
  });
  readonly #effects: RemoteEffects = createEffectClient(createPortLink(this.#worker));
  #callCount = 0;

  constructor() {
    this.#worker.on('error', ({ message }: Error) => (this.exitReason = message));
    this.#worker.on('exit', (code) => this.#effects.disconnect((this.exitReason ??= `exit code ${code}`)));
  }

  async call(request: ModelRequest, options: ModelCallOptions): Promise<ModelResult> {
    // An idle thread must not keep an embedding program alive.
    if (this.#callCount++ === 0) this.#worker.ref();
    const result = await this.#effects.callModel(request, options);
    if (--this.#callCount === 0) this.#worker.unref();
    if (result.kind !== 'aborted' || options.signal.aborted) return result;
    const message = `The provider thread failed: ${this.exitReason ?? 'it could not load the provider package'}.`;
    return {
      kind: 'failed',
      failure: { message, exitClass: 'api_error', retryable: true },
      usage: null,
      accepted: true,
    };
  }
}

let thread: ProviderThread | undefined;

/** `callModel` for the daemon. The thread starts on the first provider call, and restarts after an exit. */
export function callModelOnThread(request: ModelRequest, options: ModelCallOptions): Promise<ModelResult> {
  if (request.source.kind === 'playbook') return callModel(request, options);
  if (!thread || thread.exitReason !== undefined) thread = new ProviderThread();
  return thread.call(request, options);
}
