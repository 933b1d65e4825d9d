import type { z } from 'zod';
import type { Routes } from './routes/index.ts';

/* The typed client. It imports only types, which keeps the browser bundle and CLI start-up small. */

export type RouteKey = keyof Routes;

export type Reply<Key extends RouteKey> = z.output<Routes[Key]['reply']>;

export type Options<Key extends RouteKey> = (Key extends `${string}:id${string}`
  ? { id: string }
  : unknown) & {
  query?: Partial<z.output<Routes[Key]['query']>>;
  body?: z.input<Routes[Key]['body']>;
  idempotencyKey?: string;
  signal?: AbortSignal;
};

type CallArguments<Key extends RouteKey> = Key extends `${string}:id${string}`
  ? [Options<Key>]
  : [Options<Key>?];

/** The query parameters that select a page of a listing. */
export type Cursor = Record<string, string>;

export interface Page<Key extends RouteKey> {
  reply: Reply<Key>;
  /** Undefined on the last page. */
  next: Cursor | undefined;
}

/** The part of `fetch` that the client uses. */
export type Transport = (
  url: string,
  init: {
    method: string;
    headers: Record<string, string>;
    body?: string | undefined;
    signal?: AbortSignal | undefined;
  },
) => Promise<{ status: number; headers: { get(name: string): string | null }; text(): Promise<string> }>;

/** An error response. `body` has the error's other fields, such as `outcome`. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly body: { error: string; [field: string]: unknown },
  ) {
    super(body.error);
  }
}

export interface Connection {
  url: string;
  /** A signed-in browser needs none. */
  token?: string | undefined;
  transport?: Transport;
}

export function withQuery(path: string, query: object = {}): string {
  const entries = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(
    entries.map(([name, value]): [string, string] => [name, String(value)]),
  ).toString();
  return search === '' ? path : `${path}?${search}`;
}

export function createClient({ url, token, transport = (url, init) => fetch(url, init) }: Connection) {
  type UntypedOptions = {
    id?: string;
    query?: object;
    body?: unknown;
    idempotencyKey?: string;
    signal?: AbortSignal;
  };

  async function send<Key extends RouteKey>(
    key: Key,
    options: UntypedOptions = {},
    cursor?: Cursor,
  ): Promise<Page<Key>> {
    const { id = '', query, body, idempotencyKey, signal } = options;
    const [method = '', pattern = ''] = key.split(' ');
    const path = withQuery(pattern.replace(':id', encodeURIComponent(id)), { ...query, ...cursor });
    const headers: Record<string, string> = {};
    if (token !== undefined) headers.authorization = `Bearer ${token}`;
    if (body !== undefined) headers['content-type'] = 'application/json';
    if (idempotencyKey !== undefined) headers['x-idempotency-key'] = idempotencyKey;
    const response = await transport(url.replace(/\/$/, '') + path, {
      method,
      headers,
      body: JSON.stringify(body),
      signal,
    });
    const text = await response.text();
    if (!response.headers.get('content-type')?.startsWith('application/json')) {
      throw new ApiError(response.status, {
        error: `${url} answered ${response.status}, and not as Troupe does. Check the URL.`,
      });
    }
    const reply: unknown = JSON.parse(text);
    if (response.status >= 400) throw new ApiError(response.status, reply as ApiError['body']);
    const next = /\?([^>]+)>; rel="next"/.exec(response.headers.get('link') ?? '')?.[1];
    return {
      reply: reply as Reply<Key>,
      next: next ? Object.fromEntries(new URLSearchParams(next)) : undefined,
    };
  }

  return {
    /** Calls a route, as in `call('GET /api/jobs/:id', { id })`. Throws an `ApiError` if it is refused. */
    async call<Key extends RouteKey>(key: Key, ...[options]: CallArguments<Key>): Promise<Reply<Key>> {
      return (await send(key, options as UntypedOptions)).reply;
    },

    /** Fetches the first page of a listing, or the page at `cursor`, an earlier page's `next`. */
    page<Key extends RouteKey>(key: Key, options: Options<Key>, cursor?: Cursor): Promise<Page<Key>> {
      return send(key, options as UntypedOptions, cursor);
    },

    /** Yields every page of a listing. */
    async *pages<Key extends RouteKey>(
      key: Key,
      ...[options]: CallArguments<Key>
    ): AsyncGenerator<Reply<Key>> {
      let cursor: Cursor | undefined;
      do {
        const { reply, next } = await send(key, options as UntypedOptions, cursor);
        yield reply;
        cursor = next;
      } while (cursor);
    },
  };
}

export type Client = ReturnType<typeof createClient>;
