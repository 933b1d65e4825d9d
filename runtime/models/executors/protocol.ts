import type { ModelCallOptions, DeltaKind, ModelRequest, ModelResult } from '../types.ts';
import type { FileRequest, FileResult } from '../../os/files/types.ts';
import type { AppToolRequest, Executor } from './executor.ts';

/** Delivers JSON messages in order. `send` never throws: the owner detects a disconnection separately. */
export interface MessageTransport<Out, In> {
  send(message: Out): void;
  listen(receive: (message: In) => void): void;
}

type EffectCall =
  | { type: 'model'; request: ModelRequest }
  | { type: 'file'; request: FileRequest }
  | { type: 'app_tool'; request: AppToolRequest }
  | { type: 'ping' };
export type EffectRequest = { id: number } & (EffectCall | { type: 'abort' });
/** A request gets any number of `delta` replies, then one `result` or `error`, also after an abort. */
export type EffectReply = { id: number } & (
  | { type: 'delta'; kind: DeltaKind; delta: string }
  | { type: 'result'; value: unknown }
  | { type: 'error'; message: string }
);

export type Effects = Pick<Executor, 'callModel' | 'runFileTool' | 'runAppTool'>;

/** The server side: runs requests with `effects`. Returns a function that aborts all requests in flight. */
export function serveEffects(
  transport: MessageTransport<EffectReply, EffectRequest>,
  effects: Effects,
): () => void {
  const running = new Map<number, AbortController>();

  async function runEffect(id: number, effectCall: EffectCall, signal: AbortSignal): Promise<unknown> {
    if (effectCall.type === 'ping') return null;
    if (effectCall.type === 'file') return effects.runFileTool(effectCall.request, signal);
    if (effectCall.type === 'app_tool') return effects.runAppTool?.(effectCall.request, signal);
    return effects.callModel(effectCall.request, {
      signal,
      onDelta: (kind, delta) => transport.send({ id, type: 'delta', kind, delta }),
    });
  }

  transport.listen((request) => {
    const { id } = request;
    if (request.type === 'abort') return running.get(id)?.abort();
    const controller = new AbortController();
    running.set(id, controller);
    void runEffect(id, request, controller.signal)
      .then(
        (value) => transport.send({ id, type: 'result', value }),
        (error: Error) => transport.send({ id, type: 'error', message: error.message }),
      )
      .finally(() => running.delete(id));
  });
  return () => running.forEach((controller) => controller.abort());
}

export interface RemoteEffects extends Required<Effects> {
  /** Resolves to true if the server replies before `disconnect` is called. */
  ping(): Promise<boolean>;
  /** Aborts every call in flight, and resolves when all of them have ended. */
  abortAll(): Promise<void>;
  /** Call when the server is gone. Model calls resolve as aborted, and file tools reject with `reason`. */
  disconnect(reason: string): void;
}

interface PendingEffect extends PromiseWithResolvers<unknown> {
  onDelta?: ModelCallOptions['onDelta'];
}

/** The client side: forwards effects to the `serveEffects` at the other end of `transport`. */
export function createEffectClient(transport: MessageTransport<EffectRequest, EffectReply>): RemoteEffects {
  const pending = new Map<number, PendingEffect>();
  let lastId = 0;
  let disconnectError: Error | undefined;

  transport.listen((reply) => {
    const call = pending.get(reply.id);
    if (reply.type === 'delta') call?.onDelta?.(reply.kind, reply.delta);
    else if (reply.type === 'result') call?.resolve(reply.value);
    else call?.reject(new Error(reply.message));
  });

  async function sendRequest<Result>(
    effectCall: EffectCall,
    signal?: AbortSignal,
    onDelta?: PendingEffect['onDelta'],
  ) {
    if (disconnectError) throw disconnectError;
    signal?.throwIfAborted();
    const id = ++lastId;
    const call = { ...Promise.withResolvers(), onDelta };
    const abort = () => transport.send({ id, type: 'abort' });
    pending.set(id, call);
    signal?.addEventListener('abort', abort);
    try {
      transport.send({ id, ...effectCall });
      return (await call.promise) as Result;
    } finally {
      pending.delete(id);
      signal?.removeEventListener('abort', abort);
    }
  }

  return {
    callModel: (request, { signal, onDelta }) =>
      sendRequest<ModelResult>({ type: 'model', request }, signal, onDelta).catch(() => ({
        kind: 'aborted',
        usage: null,
      })),
    runFileTool: (request, signal) => sendRequest<FileResult>({ type: 'file', request }, signal),
    runAppTool: (request, signal) => sendRequest({ type: 'app_tool', request }, signal),
    ping: () =>
      sendRequest({ type: 'ping' }).then(
        () => true,
        () => false,
      ),
    async abortAll() {
      for (const id of pending.keys()) transport.send({ id, type: 'abort' });
      await Promise.allSettled(pending.values().map(({ promise }) => promise));
    },
    disconnect(reason) {
      disconnectError ??= new Error(reason);
      for (const call of pending.values()) call.reject(disconnectError);
    },
  };
}
