import { createGoogleGenerativeAI, googleModelCapabilities } from '@ai-sdk/google';
import { isRecord, getValueAtPath } from '../../lib/json.ts';
import type { ProviderAdapter } from './adapter.ts';

/** Undefined for a model that the package does not know. */
const readCatalog = (model: string, ...path: string[]): unknown =>
  getValueAtPath(googleModelCapabilities(model), ['endpoints', 'generateContent', ...path]);

const THINKING_MODELS = /gemini-(2\.5|[3-9]|(flash|pro).*-latest)/;

export const adapter: ProviderAdapter = {
  namespace: 'google',
  toAuthHeaders: (key) => ({ 'x-goog-api-key': key }),
  createModel: (settings, { model }) => createGoogleGenerativeAI(settings).languageModel(model),
  listOptionNames: () => Object.keys(readCatalog('gemini-2.5-pro', 'providerOptions') ?? {}),
  canEnforceSchema: ({ model }, { tools }) =>
    tools.length === 0 ||
    readCatalog(model, 'capabilities', 'structuredOutput', 'withFunctionTools') === true,

  getSettings({ model }, { generation }, userOptions) {
    const effort = generation?.reasoning_effort;
    // Flash-Lite does not think unless it is asked to, and `includeThoughts` is invalid without thinking.
    const isThinkingEnabled = effort
      ? effort !== 'none'
      : THINKING_MODELS.test(model) && !model.includes('lite');
    const thinkingConfig = isRecord(userOptions.thinkingConfig) ? userOptions.thinkingConfig : {};
    const includeThoughts = isThinkingEnabled && thinkingConfig.thinkingBudget !== 0;
    return {
      options: {
        ...userOptions,
        ...(includeThoughts && { thinkingConfig: { includeThoughts, ...thinkingConfig } }),
      },
    };
  },
};
