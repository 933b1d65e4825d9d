import { routes } from '../../../http/routes/index.ts';

/** Creates a token, and returns the request options that use it. */
export async function issueToken(daemon, name, role, limits = {}) {
  const { status, body } = await daemon.post('/api/tokens', { name, role, ...limits });
  if (status !== 201) throw new Error(`The token was refused with ${status}: ${body.error}`);
  return { token: body.token };
}

export const toBearerHeaders = ({ token }) => (token ? { authorization: `Bearer ${token}` } : {});

/** Derived from the real route table, so that new routes are tested automatically. */
export const routeTable = Object.entries(routes).map(([key, { access, query, body }]) => {
  const [method, path] = key.split(' ');
  return { key, method, path, access, query, body };
});

/** Sends one request to a route, and returns the raw response. */
export async function requestRoute(
  daemon,
  { method, path },
  id,
  credentials,
  { query = '', body = {} } = {},
) {
  const response = await fetch(daemon.url + path.replace(/:\w+/g, id) + query, {
    method,
    headers: { ...toBearerHeaders(credentials), 'content-type': 'application/json' },
    body: method === 'GET' ? undefined : JSON.stringify(body),
    redirect: 'manual',
  });
  return { status: response.status, type: response.headers.get('content-type'), text: await response.text() };
}
