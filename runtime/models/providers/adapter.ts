import type { JSONObject, LanguageModelV4, LanguageModelV4CallOptions } from '@ai-sdk/provider';
import type { ProviderSource } from '../config.ts';
import type { Constraints } from '../constraints.ts';
import type { ModelRequest } from '../types.ts';

export type RequestBody = Record<string, unknown>;

/** The settings that are specific to one provider package. */
interface ProviderSettings {
  /** The package's own options. */
  options: JSONObject;
  /** Overrides the agent's `reasoning_effort`. */
  reasoning?: LanguageModelV4CallOptions['reasoning'];
  /** Changes the request body in place, after the package has built it. */
  editBody?: ((body: RequestBody) => void) | undefined;
}

/** Adapts the AI SDK package of one provider kind. */
export interface ProviderAdapter {
  /** The key of the package's options in `providerOptions`. */
  namespace: string;
  toAuthHeaders(key: string): Record<string, string>;
  createModel(
    settings: { baseURL: string; apiKey: string; fetch: typeof fetch },
    source: ProviderSource,
  ): LanguageModelV4;
  /** The option names that the package accepts. Other `provider_options` keys go in the request body. */
  listOptionNames(source: ProviderSource): string[];
  /** Whether the provider can enforce `schema` on the answer, and still let the model call the request's tools. */
  canEnforceSchema(source: ProviderSource, request: ModelRequest, schema: Record<string, unknown>): boolean;
  /** `userOptions` holds the package's options from `provider_options`. */
  getSettings(
    source: ProviderSource,
    request: ModelRequest,
    userOptions: JSONObject,
    constraints: Constraints,
  ): ProviderSettings;
}

export const toBearerHeader = (key: string) => ({ authorization: `Bearer ${key}` });
