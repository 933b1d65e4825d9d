import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { type Caller, OPERATOR } from '../runtime/tree/caller.ts';
import { Refusal } from '../runtime/lib/refusal.ts';
import type { OperationContext } from '../runtime/operations/context.ts';
import { type SignIn, SignOuts } from '../runtime/tree/tables/sign-outs.ts';
import { DAY_MS } from '../runtime/lib/time.ts';

const LOOPBACK_HOSTS = new Set(['localhost', '127.0.0.1', '[::1]']);
const LINK_TTL_MS = 15 * 60_000;
const MAX_LINKS_PER_TOKEN = 100;
const COOKIE_TTL_MS = 30 * DAY_MS;

/** Compares in constant time, except for the length, which is not secret. */
export function isSecretEqual(candidate: string, secret: string): boolean {
  const [a, b] = [Buffer.from(candidate), Buffer.from(secret)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/** Authenticates HTTP requests and WebSocket upgrades. */
export class Authenticator {
  /** The daemon's URL. Set once the server is listening. */
  url = '';
  /** One-time sign-in codes, oldest first. */
  readonly #codes = new Map<string, { caller: Caller; expires: number }>();
  readonly #signOuts: SignOuts;
  /** Expiry times strictly increase, so that no two sign-ins have the same signature. */
  #lastExpiry = 0;

  constructor(
    private readonly runtime: OperationContext,
    private readonly token: string,
    private readonly boundHost: string,
  ) {
    this.#signOuts = new SignOuts(runtime.store);
  }

  /** Rejects DNS rebinding by the Host header, and cross-origin requests by the Origin header. */
  assertTrustedOrigin({ headers: { host = '', origin } }: IncomingMessage): void {
    const { public_url } = this.runtime.settings.config;
    const publicUrl = public_url === undefined ? undefined : new URL(public_url);
    const name = host.toLowerCase().replace(/:\d+$/, '');
    const boundToAll = this.boundHost === '0.0.0.0' || this.boundHost === '::';
    const address = name.replace(/^\[(.*)]$/, '$1');
    const isOwnHost =
      LOOPBACK_HOSTS.has(name) || address === this.boundHost || (boundToAll && isIP(address) !== 0);
    if (!isOwnHost && name !== publicUrl?.hostname) {
      throw new Refusal(
        'forbidden',
        `The Host "${host}" is not this daemon's. Behind a proxy, set public_url in the config.`,
      );
    }
    if (origin !== undefined && origin !== publicUrl?.origin && !(isOwnHost && origin === `http://${host}`)) {
      throw new Refusal(
        'forbidden',
        `Requests from the Origin "${origin}" are refused. Behind a proxy, set public_url in the config.`,
      );
    }
  }

  authenticate(request: IncomingMessage): Caller {
    const { authorization } = request.headers;
    const { tokenVerifier } = this.runtime.hooks;
    if (authorization !== undefined) {
      const token = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
      if (token !== undefined && isSecretEqual(token, this.token)) return OPERATOR;
      const caller = token && tokenVerifier?.authenticateSecret(token);
      if (caller) return caller;
      throw new Refusal(
        'unauthenticated',
        'The token is not valid. The operator token is in the file "token" in the data directory.',
      );
    }
    const signIn = this.#readSignIn(request);
    if (signIn) {
      this.#signOuts.assertActive(signIn);
      const caller = signIn.tokenName === '' ? OPERATOR : tokenVerifier?.authenticateName(signIn.tokenName);
      if (caller) return caller;
    }
    throw new Refusal(
      'unauthenticated',
      'Send "Authorization: Bearer <token>", or sign in with the link that "troupe console" prints.',
    );
  }

  /** Throws if the request's token was revoked, or its browser signed out, since it was authenticated. */
  assertStillAuthenticated(request: IncomingMessage, caller: Caller): void {
    this.runtime.hooks.tokenVerifier?.assertNotRevoked(caller);
    const signIn = this.#readSignIn(request);
    if (signIn) this.#signOuts.assertActive(signIn);
  }

  /** Calls `onRevoked` on token revocation or sign-out. Returns the unsubscribe function. */
  watchRevocation(
    request: IncomingMessage,
    caller: Caller,
    onRevoked: (reason: Refusal) => void,
  ): () => void {
    const signIn = this.#readSignIn(request);
    const unwatchToken = this.runtime.hooks.tokenVerifier?.onRevoked(caller, onRevoked);
    const unwatchSignIn = signIn && this.#signOuts.watch(signIn, onRevoked);
    return () => {
      unwatchToken?.();
      unwatchSignIn?.();
    };
  }

  /** Returns a one-time URL that signs a browser in as `caller`. */
  createSignInLink(caller: Caller = OPERATOR): string {
    let linkCount = 0;
    for (const [code, link] of [...this.#codes].reverse()) {
      const exceedsLimit = link.caller === caller && ++linkCount >= MAX_LINKS_PER_TOKEN;
      if (exceedsLimit || link.expires < Date.now()) this.#codes.delete(code);
    }
    const code = randomBytes(24).toString('base64url');
    this.#codes.set(code, { caller, expires: Date.now() + LINK_TTL_MS });
    return new URL(`/signin?code=${code}`, this.runtime.settings.config.public_url ?? this.url).href;
  }

  /** Consumes `code`, and returns the `Set-Cookie` header, or undefined if the code is invalid. */
  redeemCode(code: string, host: string, request: IncomingMessage): string | undefined {
    const link = this.#codes.get(code);
    this.#codes.delete(code);
    if (!link || link.expires < Date.now() || this.runtime.hooks.tokenVerifier?.isRevoked(link.caller))
      return undefined;
    const name = link.caller.token ?? '';
    // End the browser's previous sign-in: once its cookie is replaced, no sign-out could close its sockets.
    this.signOut(request);
    this.#lastExpiry = Math.max(Date.now() + COOKIE_TTL_MS, this.#lastExpiry + 1);
    const expires = String(this.#lastExpiry);
    const secure = this.runtime.settings.config.public_url?.startsWith(`https://${host}`) ? '; Secure' : '';
    return this.#formatCookie(`${expires}.${name}.${this.#sign(name, expires)}`, COOKIE_TTL_MS) + secure;
  }

  /** Ends the request's sign-in, and returns the `Set-Cookie` header that removes its cookie. */
  signOut(request: IncomingMessage): string {
    const signIn = this.#readSignIn(request);
    if (signIn) this.#signOuts.add(signIn);
    return this.#formatCookie('', 0);
  }

  /** Returns the sign-in if the request's credential is a correctly signed, unexpired cookie. */
  #readSignIn({ headers: { authorization, cookie } }: IncomingMessage): SignIn | undefined {
    if (authorization !== undefined) return undefined;
    const [, expires = '', tokenName = '', id = ''] =
      new RegExp(`(?:^|; )${this.#cookieName}=(\\d+)\\.([\\w-]*)\\.([\\w-]+)`).exec(cookie ?? '') ?? [];
    const isValid = Number(expires) > Date.now() && isSecretEqual(id, this.#sign(tokenName, expires));
    return isValid ? { id, tokenName, expiresAt: Number(expires) } : undefined;
  }

  /** Browsers share cookies between ports, so two daemons on one machine need two names. */
  get #cookieName(): string {
    return `troupe_${new URL(this.url).port}`;
  }

  #formatCookie(value: string, maxAgeMs: number): string {
    return `${this.#cookieName}=${value}; Path=/; Max-Age=${maxAgeMs / 1000}; HttpOnly; SameSite=Strict`;
  }

  /** The key is the operator token, so a sign-in survives a restart but not a change of that token. */
  #sign(name: string, expires: string): string {
    // The hash distinguishes tokens with the same name in different data directories.
    const hash = this.runtime.hooks.tokenVerifier?.getSecretHash(name) ?? '';
    return createHmac('sha256', this.token).update(`console ${name} ${hash} ${expires}`).digest('base64url');
  }
}
