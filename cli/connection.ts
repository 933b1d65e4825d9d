import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { type Client, createClient, type Transport } from '../http/client.ts';
import { getDefaultDataDir, getPidPath, getTokenPath, getUrlPath } from '../http/discovery.ts';
import type { ClientOptions } from './options.ts';

/** No daemon responded. Commands that follow work retry on this error. */
export class UnreachableError extends Error {}

export const createUnreachableError = (url: string, error: NodeJS.ErrnoException) =>
  new UnreachableError(
    `Cannot reach Troupe at ${new URL(url).origin} (${error.code ?? error.message}). Start it with "troupe serve", or check --url.`,
  );

const readTrimmed = (file: string) => readFileSync(file, 'utf8').trim();

/** Checks the pid first: a crashed daemon leaves its URL behind, and another process may have the port. */
function findLocalDaemon(dataDir: string): { url: string; token: string } | undefined {
  try {
    process.kill(Number(readTrimmed(getPidPath(dataDir))), 0);
    return {
      url: new URL(readTrimmed(getUrlPath(dataDir))).origin,
      token: readTrimmed(getTokenPath(dataDir)),
    };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EACCES') return undefined;
    throw new Error(
      `This user may not read ${dataDir}. Run as the daemon's user, or pass --url and a token.`,
      { cause: error },
    );
  }
}

function parseUrl(text: string): string {
  const url = URL.parse(text);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:')
    throw new Error(`"${text}" is not a daemon's URL. It looks like http://127.0.0.1:16830.`);
  return url.origin + url.pathname.replace(/\/+$/, '');
}

/** Flags override the environment. The data directory's token is sent only to that directory's daemon. */
export function findDaemon(options: ClientOptions): { url: string; token: string } {
  const { env } = process;
  const dataDir = options.dataDir ?? getDefaultDataDir();
  const explicitUrl =
    options.url ?? (options.dataDir === undefined ? env.TROUPE_URL || undefined : undefined);
  const token = (options.token ?? env.TROUPE_TOKEN)?.trim();
  if (token && !/^[\x21-\x7e]+$/.test(token))
    throw new Error('A token is printable ASCII with no spaces. Check --token or TROUPE_TOKEN.');

  const url = explicitUrl === undefined ? undefined : parseUrl(explicitUrl);
  if (url && token) return { url, token };
  const local = findLocalDaemon(dataDir);
  if (local && (!url || [url, url.replace('//localhost:', '//127.0.0.1:')].includes(local.url)))
    return { url: local.url, token: token || local.token };
  throw new UnreachableError(
    url
      ? `${url} needs a token: pass --token or set TROUPE_TOKEN. It is not the running daemon of ${dataDir}, so that directory's token was not sent.`
      : `No daemon is running on ${dataDir}. Start one with "troupe serve", or name another with --data-dir or --url.`,
  );
}

const PROXY_ERROR_STATUSES = [502, 503, 504];

/** Avoids `fetch`, which takes longer to load than the rest of a command and times out after 300 s. */
const transport: Transport = async (url, { body, ...init }) => {
  // An `import` of node:http would read each of its lazy exports, and so load all of fetch.
  const { request } = process.getBuiltinModule(
    url.startsWith('https:') ? 'node:https' : 'node:http',
  ) as typeof import('node:http');
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request(url, init, resolve).on('error', reject).end(body),
    );
    const text = (await response.setEncoding('utf8').toArray()).join('');
    const get = (name: string) => response.headers[name]?.toString() ?? null;
    const status = response.statusCode ?? 0;
    if (PROXY_ERROR_STATUSES.includes(status) && !get('content-type')?.startsWith('application/json'))
      throw new Error(`a proxy answered ${status}`);
    return { status, headers: { get }, text: async () => text };
  } catch (error) {
    throw init.signal?.aborted ? error : createUnreachableError(url, error as Error);
  }
};

export const connect = (options: ClientOptions): Client =>
  createClient({ ...findDaemon(options), transport });

/** Collects the items of all pages, up to `limit`. */
export async function collectPages<Page, Item>(
  pages: AsyncIterable<Page>,
  getItems: (page: Page) => Item[],
  limit = Infinity,
): Promise<Item[]> {
  const items: Item[] = [];
  for await (const page of pages) if (items.push(...getItems(page)) >= limit) break;
  return items.slice(0, limit);
}
