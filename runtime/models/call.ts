import { callPlaybook } from './playbook.ts';
import type { ModelCallOptions, ModelRequest, ModelResult } from './types.ts';

let providerCall: Promise<typeof import('./provider-call.ts')> | undefined;

/** Makes one model call. It never rejects, and after an abort it resolves once the connection is closed. */
export function callModel(request: ModelRequest, options: ModelCallOptions): Promise<ModelResult> {
  const { source } = request;
  if (options.signal.aborted) return Promise.resolve({ kind: 'aborted', usage: null });
  if (source.kind === 'playbook') return callPlaybook(source.steps, request, options);
  providerCall ??= import('./provider-call.ts');
  return providerCall.then(({ callProvider }) => callProvider(source, request, options));
}
