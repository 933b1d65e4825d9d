import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';

/** An HTTP client with keep-alive connections. A status of 400 or more throws. */
export function createClient({ url, token }) {
  const agent = new Agent({ keepAlive: true });
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };

  /** Leaves the body as text, so that a caller can time the server alone. */
  async function send(method, path, body) {
    const response = await new Promise((resolve, reject) =>
      request(url + path, { method, agent, headers }, resolve)
        .on('error', reject)
        .end(JSON.stringify(body)),
    );
    const responseText = await text(response);
    if (response.statusCode >= 400)
      throw new Error(`${method} ${path} returned ${response.statusCode}: ${responseText}`);
    return { text: responseText, next: /<(.+)>/.exec(response.headers.link ?? '')?.[1] };
  }

  return {
    send,
    get: async (path) => JSON.parse((await send('GET', path)).text),
    post: async (path, body = {}) => JSON.parse((await send('POST', path, body)).text),
    async *pages(path) {
      while (path) {
        const page = await send('GET', path);
        yield JSON.parse(page.text);
        path = page.next;
      }
    },
  };
}
