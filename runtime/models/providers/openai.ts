import { createOpenAI, openaiModelCapabilities } from '@ai-sdk/openai';
import { getValueAtPath } from '../../lib/json.ts';
import { type ProviderAdapter, toBearerHeader } from './adapter.ts';
import { isStrictSchema } from './schemas.ts';

/** Undefined for a model that the package does not know. */
const getEndpoint = (model: string, api: string): unknown =>
  getValueAtPath(openaiModelCapabilities(model), ['endpoints', api]);

export const adapter: ProviderAdapter = {
  namespace: 'openai',
  toAuthHeaders: toBearerHeader,
  createModel: (settings, { api, model }) =>
    api === 'responses' ? createOpenAI(settings).responses(model) : createOpenAI(settings).chat(model),
  listOptionNames: ({ api = 'chat' }) =>
    Object.keys(getValueAtPath(getEndpoint('gpt-5.4', api), ['providerOptions']) ?? {}),
  // An unknown Chat Completions model may be on another server, where a schema would prevent tool calls.
  canEnforceSchema: ({ api, model }, { tools }, schema) =>
    schema.type === 'object' &&
    (tools.length === 0 || api === 'responses' || getEndpoint(model, 'chat') !== undefined),

  getSettings({ api, model }, { generation, outputSchema }, userOptions, constraints) {
    const strictJsonSchema = isStrictSchema(outputSchema);
    if (api !== 'responses') return { options: { strictJsonSchema, ...userOptions } };
    const supportsReasoning = getValueAtPath(getEndpoint(model, api), [
      'capabilities',
      'reasoning',
      'support',
    ]);
    const mayReason = supportsReasoning !== false && !constraints.rejectsEncryptedReasoning;
    return {
      options: {
        strictJsonSchema,
        store: false,
        // The package assumes that an unknown model, such as a deployment name, does not support reasoning.
        ...(mayReason && { include: ['reasoning.encrypted_content'] }),
        ...(mayReason && generation?.reasoning_effort && { forceReasoning: true }),
        reasoningSummary: mayReason && !constraints.rejectsReasoningSummary ? 'auto' : null,
        ...userOptions,
      },
    };
  },
};
