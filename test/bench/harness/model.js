import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const CHUNKS = 20;
export const FILE = { name: 'note.txt', text: 'The tide turns at noon' };
export const FINAL_WORD = 'finished';

/** Starts the minimal model server, for conversations of `steps` calls. */
export async function startModel(context, steps) {
  const server = await context.fork('harness/model-server.js', steps);
  const url = await server.call('url');
  // Priced, so that every call reserves and settles its budget, but too cheaply to reach the daily limit.
  const lean = { context_window: 1_000_000, usd_per_mtok_in: 0.01, usd_per_mtok_out: 0.01 };
  return {
    url,
    call: (...args) => server.call(...args),
    /** For a daemon whose agent `reader` uses this model. */
    config: {
      providers: { local: { kind: 'openai-compatible', base_url: `${url}/v1`, models: { lean } } },
      agents: { reader: { model: 'local/lean', tools: ['read_file'] } },
    },
  };
}

export const writeNote = (directory) => writeFileSync(join(directory, FILE.name), `${FILE.text}\n`);
