import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { isRoutedClaude } from '../config.ts';
import { type ProviderAdapter, type RequestBody, toBearerHeader } from './adapter.ts';
import { isStrictSchema } from './schemas.ts';

interface ChatMessage {
  role: string;
  content: string | object[];
}

/** Claude caches a prompt only up to a marked block. This marks the system prompt and the last message. */
function addCacheBreakpoints(body: RequestBody): void {
  const messages = body.messages as ChatMessage[];
  for (const [index, message] of messages.entries()) {
    if (message.role !== 'system' && index < messages.length - 1) continue;
    const { content } = message;
    const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
    message.content = blocks.with(-1, { ...blocks.at(-1), cache_control: { type: 'ephemeral' } });
  }
}

export const adapter: ProviderAdapter = {
  namespace: 'openaiCompatible',
  toAuthHeaders: toBearerHeader,
  createModel: (settings, { model }) =>
    createOpenAICompatible({
      ...settings,
      // The package stores Gemini's thought signatures under `name`, but reads them only from `google`.
      name: 'google',
      includeUsage: true,
      supportsStructuredOutputs: true,
    }).chatModel(model),
  listOptionNames: () => ['reasoningEffort', 'textVerbosity', 'strictJsonSchema'],
  // vLLM, llama.cpp and Ollama apply a schema to the whole reply, so the model could no longer call a tool.
  canEnforceSchema: (_, { tools }, schema) => tools.length === 0 && schema.type === 'object',
  getSettings: (source, { purpose, outputSchema }, userOptions) => ({
    options: { strictJsonSchema: isStrictSchema(outputSchema), ...userOptions },
    editBody: purpose === 'step' && isRoutedClaude(source) ? addCacheBreakpoints : undefined,
  }),
};
