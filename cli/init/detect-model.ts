import { z } from 'zod';
import { getErrorMessage } from '../../runtime/lib/refusal.ts';
import { findKeyEnv, VENDOR_NAMES, VENDORS } from '../../runtime/models/catalog.ts';

export interface DetectedModel {
  /** `provider/model`. */
  ref: string;
  /** The environment variable or URL that it was found through. */
  source: string;
  /** Set for a provider that needs a table in the config. */
  server?: { name: string; baseUrl: string; model: string };
}

const PROBE_TIMEOUT_MS = 3000;
const OLLAMA_PORT = '11434';
const LOCAL_SERVERS = {
  ollama: `http://127.0.0.1:${OLLAMA_PORT}/v1`,
  lmstudio: 'http://127.0.0.1:1234/v1',
  llamacpp: 'http://127.0.0.1:8080/v1',
  vllm: 'http://127.0.0.1:8000/v1',
};

/** Ollama sends null for `data` when it has no models. */
const ModelList = z.object({ data: z.array(z.object({ id: z.string().min(1) })).nullable() });

/** Returns the first chat model that an OpenAI-compatible server lists. */
async function probeServer(name: string, baseUrl: string): Promise<DetectedModel> {
  const url = `${baseUrl.replace(/\/+$/, '')}/models`;
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    const list = ModelList.safeParse(await response.json().catch(() => null));
    if (!list.success) throw new Error('its reply is not a list of models');
    const model = list.data.data?.find(({ id }) => !/embed|rerank/i.test(id))?.id;
    if (!model) throw new Error('it lists no chat model');
    return { ref: `${name}/${model}`, source: baseUrl, server: { name, baseUrl, model } };
  } catch (error) {
    throw new Error(`Cannot use ${url}: ${getErrorMessage((error as Error).cause ?? error)}.`, {
      cause: error,
    });
  }
}

/** `OLLAMA_HOST` may omit the scheme and the port. */
function toOllamaUrl(host: string): string {
  const hasScheme = host.includes('://');
  const url = URL.parse(hasScheme ? host : `http://${host}`);
  if (!url) throw new Error(`OLLAMA_HOST is not a host or a URL: "${host}".`);
  if (!hasScheme) url.port ||= OLLAMA_PORT;
  return `${url.origin}/v1`;
}

/** Tries `baseUrl`, else the vendors' API keys, else `OLLAMA_HOST`, else the usual local ports. */
export async function detectModel(baseUrl: string | undefined): Promise<DetectedModel | undefined> {
  if (baseUrl !== undefined) return probeServer('local', baseUrl);
  for (const vendor of VENDOR_NAMES) {
    const source = findKeyEnv(vendor);
    if (source) return { ref: `${vendor}/${VENDORS[vendor].model}`, source };
  }
  const { OLLAMA_HOST } = process.env;
  const servers = OLLAMA_HOST ? { ollama: toOllamaUrl(OLLAMA_HOST) } : LOCAL_SERVERS;
  const results = await Promise.allSettled(
    Object.entries(servers).map(([name, url]) => probeServer(name, url)),
  );
  return results.find((result) => result.status === 'fulfilled')?.value;
}
