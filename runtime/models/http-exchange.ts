import {
  type ClientRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request as http,
} from 'node:http';
import { request as https } from 'node:https';

const MAX_ERROR_CHARACTERS = 16_384;
/** A proxy timed out, but the provider may have continued to generate. */
const GATEWAY_TIMEOUTS = [504, 524];

/** A response that is not an event stream. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    readonly headers: IncomingHttpHeaders,
    readonly body: string,
  ) {
    super(`HTTP ${status}`);
  }

  /** Also true for a server that ignored `stream` and sent the whole response as JSON. */
  get mayBeBilled(): boolean {
    const isJsonAnswer = this.status === 200 && !/html/.test(this.headers['content-type'] ?? '');
    return isJsonAnswer || GATEWAY_TIMEOUTS.includes(this.status);
  }
}

interface ExchangeOptions {
  credentials: Record<string, string>;
  idleMs: number;
  rewriteBody(json: string): string;
  /** Receives each response chunk, and returns the text to pass to the provider package. */
  readChunk(chunk: string): string;
}

/**
 * One HTTP request to a provider and its streamed response. Replaces `fetch`, which uses several times the
 * CPU, times out after 300 s, and does not report when an aborted connection has closed.
 */
export class HttpExchange {
  /** True if the provider has received the whole request and has not rejected it, so it may bill. */
  accepted = false;
  /** The cause of an early end. The stream closes without an error, so that its usage is still read. */
  abortError: Error | null = null;
  private request: ClientRequest | null = null;
  private closed: Promise<void> | undefined;

  constructor(private readonly options: ExchangeOptions) {}

  get hasStarted(): boolean {
    return this.request !== null;
  }

  send(url: string, init: RequestInit): Promise<Response> {
    return new Promise((resolve, reject) => {
      if (this.abortError) throw this.abortError;
      const { credentials, idleMs } = this.options;
      const body = this.options.rewriteBody(init.body as string);
      const headers = { ...(init.headers as Record<string, string>) };
      delete headers.authorization;
      delete headers['x-api-key'];
      delete headers['x-goog-api-key'];
      const request = (/^https:/i.test(url) ? https : http)(url, {
        method: 'POST',
        headers: Object.assign(headers, credentials),
        timeout: idleMs,
      });
      this.request = request;
      this.closed = new Promise((closed) => request.on('close', closed));
      request.on('timeout', () => this.abort(new Error(`no data was received for ${idleMs / 1000} s`)));
      request.on('error', (error) => reject((this.abortError ??= error)));
      let hasResponse = false;
      request.on('finish', () => (this.accepted ||= !hasResponse && !this.abortError));
      request.on('response', (response) => {
        hasResponse = true;
        const { statusCode: status = 0, headers } = response;
        response.setEncoding('utf8');
        response.on('error', () => (this.abortError ??= new Error('the connection closed early')));
        if (status !== 200 || /html|\/json/.test(headers['content-type'] ?? '')) {
          return this.readError(response, (text) => {
            const error = new HttpError(status, headers, text);
            this.accepted = error.mayBeBilled;
            reject(error);
          });
        }
        this.accepted = true;
        // The provider packages read only these fields of a successful response.
        const minimalResponse = { ok: true, status, headers: new Map(), body: this.readEvents(response) };
        resolve(minimalResponse as unknown as Response);
      });
      request.end(body);
    });
  }

  abort(reason: Error): void {
    this.abortError ??= reason;
    this.request?.destroy();
  }

  /** Resolves when the connection is closed or, after a complete response, returned to the pool. */
  end(): Promise<void> | undefined {
    this.request?.destroy();
    return this.closed;
  }

  private readError(response: IncomingMessage, onEnd: (body: string) => void): void {
    let body = '';
    response.on('data', (text: string) => {
      body += text;
      if (body.length > MAX_ERROR_CHARACTERS) response.destroy();
    });
    response.on('close', () => onEnd(body));
  }

  private readEvents(response: IncomingMessage): ReadableStream<Uint8Array> {
    let isOpen = true;
    return new ReadableStream({
      start: (controller) => {
        response.on('readable', () => {
          // One read returns all buffered data, so the cost per token falls under load.
          const text = response.read() as string | null;
          if (text === null || !isOpen) return;
          const lines = this.options.readChunk(text);
          if (lines) controller.enqueue(Buffer.from(lines));
        });
        response.on('close', () => isOpen && controller.close());
      },
      cancel: () => {
        isOpen = false;
      },
    });
  }
}
