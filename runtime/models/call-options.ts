import type { JSONObject, LanguageModelV4CallOptions } from '@ai-sdk/provider';
import { isRecord } from '../lib/json.ts';
import { ProviderKind, type ProviderSource } from './config.ts';
import type { Constraints } from './constraints.ts';
import { toPrompt } from './prompt.ts';
import type { ProviderAdapter, RequestBody } from './providers/adapter.ts';
import type { ModelRequest } from './types.ts';

const NAMESPACES = [...ProviderKind.options, 'openaiCompatible'];

/** The agent's `provider_options` that apply to `source`: its flat keys, then its kind's table, then its provider's. */
function selectProviderOptions(adapter: ProviderAdapter, source: ProviderSource, allOptions: JSONObject) {
  const namespaces = [...NAMESPACES, ...(source.providerNames ?? [])];
  const flat = Object.entries(allOptions).filter(
    ([key, value]) => !(namespaces.includes(key) && isRecord(value)),
  );
  const namespaced = [adapter.namespace, source.kind, source.provider]
    .map((name) => allOptions[name])
    .flatMap((table) => (isRecord(table) ? Object.entries(table) : []));
  const optionNames = adapter.listOptionNames(source);
  const { options = [], fields = [] } = Object.groupBy([...flat, ...namespaced], ([key]) =>
    optionNames.includes(key) ? 'options' : 'fields',
  );
  return { options: Object.fromEntries(options), fields: Object.fromEntries(fields) };
}

/** Adds `fields` to `body`, table by table. A value that `body` already has is kept. */
function addFields(body: RequestBody, fields: RequestBody): void {
  for (const [key, value] of Object.entries(fields)) {
    const current = Object.hasOwn(body, key) ? body[key] : undefined;
    if (isRecord(current) && isRecord(value)) addFields(current, value);
    else body[key] = current ?? value;
  }
}

/** Converts `request` to a provider package's options, plus a function that edits the serialised body. */
export function toCallOptions(
  adapter: ProviderAdapter,
  source: ProviderSource,
  request: ModelRequest,
  constraints: Constraints,
): { options: LanguageModelV4CallOptions; rewriteBody: (json: string) => string } {
  const { generation = {}, outputSchema: schema } = request;
  const providerOptions =
    generation.provider_options && selectProviderOptions(adapter, source, generation.provider_options);
  const settings = adapter.getSettings(source, request, providerOptions?.options ?? {}, constraints);
  return {
    options: {
      prompt: toPrompt(source, request, constraints),
      tools: request.tools.map(({ name, description, inputSchema }) => ({
        type: 'function',
        name,
        description,
        inputSchema,
      })),
      maxOutputTokens: request.maxOutputTokens,
      temperature: generation.temperature,
      reasoning: settings.reasoning ?? generation.reasoning_effort,
      responseFormat: schema && { type: 'json', schema },
      providerOptions: { [adapter.namespace]: settings.options },
    },
    rewriteBody(json) {
      if (!providerOptions && !settings.editBody) return json;
      const body = JSON.parse(json) as RequestBody;
      addFields(body, providerOptions?.fields ?? {});
      settings.editBody?.(body);
      return JSON.stringify(body);
    },
  };
}
