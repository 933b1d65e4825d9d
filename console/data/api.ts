import { createClient } from '../../http/client.ts';

export {
  ApiError,
  type Cursor,
  type Options,
  type Page,
  type Reply,
  type RouteKey,
} from '../../http/client.ts';

async function transport(url: string, init: RequestInit): Promise<Response> {
  try {
    return await fetch(url, init);
  } catch (cause) {
    throw new Error('The daemon did not answer. Check that "troupe serve" is running.', { cause });
  }
}

export const api = createClient({ url: location.origin, transport });

export const getErrorMessage = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);
