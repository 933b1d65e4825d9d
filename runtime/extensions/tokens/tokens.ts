import { hash, randomBytes } from 'node:crypto';
import { assertAccepting } from '../../operations/commands/accept.ts';
import type { Caller } from '../../tree/caller.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext, TokenVerifier } from '../../operations/context.ts';
import { toHeadline } from '../../lib/text.ts';
import { toCaller, type TokenRecord, type TokenRequest } from './token.ts';

const USAGE_WRITE_INTERVAL_MS = 60_000;

/** A secret is 256 random bits, so a slow hash would make it no harder to guess. */
const hashSecret = (secret: string) => hash('sha256', secret, 'base64url');

export interface IssuedToken {
  readonly token: TokenRecord;
  readonly hash: string;
  readonly caller: Caller;
  /** Each listener closes one connection that was opened with the token. */
  readonly revocationListeners: Set<() => void>;
}

/** The named tokens, including revoked ones. All are cached, so authentication needs no database read. */
export class Tokens implements TokenVerifier {
  readonly all = new Map<string, IssuedToken>();
  readonly #byHash = new Map<string, IssuedToken>();

  constructor(private readonly runtime: OperationContext) {
    const rows = runtime.store.prepare<{ hash: string; token: string }>('SELECT * FROM tokens').all();
    for (const { hash, token } of rows) this.#add(JSON.parse(token) as TokenRecord, hash);
  }

  /** Returns the secret, of which only the hash is stored. */
  async create(request: TokenRequest): Promise<{ issued: IssuedToken; secret: string }> {
    const { runtime } = this;
    assertAccepting(runtime);
    if (this.all.has(request.name)) {
      throw new Refusal(
        'conflict',
        `The token name "${request.name}" is taken. Names cannot be reused, even after revocation.`,
      );
    }
    const secret = `troupe_${randomBytes(32).toString('base64url')}`;
    const token = { ...request, ...this.#resolveLimits(request), created_at_unix_ms: Date.now() };
    const issued = this.#add(token, hashSecret(secret));
    this.#save(issued);
    if (await runtime.store.tryCommit()) return { issued, secret };
    this.revoke(issued);
    throw runtime.store.createUnavailableError();
  }

  getToken(name: string): IssuedToken {
    const issued = this.all.get(name.toLowerCase());
    if (!issued) throw new Refusal('unknown', `There is no token named "${toHeadline(name)}".`);
    return issued;
  }

  getSecretHash(name: string): string | undefined {
    return this.all.get(name)?.hash;
  }

  authenticateSecret(secret: string): Caller | undefined {
    const issued = this.#byHash.get(hashSecret(secret));
    return issued && this.#authenticate(issued);
  }

  authenticateName(name: string): Caller {
    return this.#authenticate(this.getToken(name));
  }

  /** Returns the token's caller and records its use. Throws if the token was revoked. */
  #authenticate(issued: IssuedToken): Caller {
    const { token, caller } = issued;
    this.assertNotRevoked(caller);
    const isDue = Date.now() - (token.used_at_unix_ms ?? 0) >= USAGE_WRITE_INTERVAL_MS;
    if (isDue && this.runtime.store.writeError === null) {
      token.used_at_unix_ms = Date.now();
      this.#save(issued);
    }
    return caller;
  }

  assertNotRevoked(caller: Caller): void {
    if (this.isRevoked(caller)) throw createRevokedError(caller);
  }

  isRevoked({ token = '' }: Caller): boolean {
    return this.all.get(token)?.token.revoked_at_unix_ms !== undefined;
  }

  onRevoked(caller: Caller, listener: (reason: Refusal) => void): () => void {
    const issued = this.all.get(caller.token ?? '');
    const notify = () => listener(createRevokedError(caller));
    if (this.isRevoked(caller)) notify();
    issued?.revocationListeners.add(notify);
    return () => issued?.revocationListeners.delete(notify);
  }

  /** Takes effect immediately, and is stored by the next commit. The token's work continues. */
  revoke(issued: IssuedToken): void {
    issued.token.revoked_at_unix_ms ??= Date.now();
    this.#save(issued);
    for (const listener of issued.revocationListeners) listener();
  }

  #resolveLimits({
    role,
    agents = [],
    workflows,
    daily_budget_usd,
    job_budget_usd,
  }: TokenRequest): Partial<TokenRecord> {
    if (role !== 'client') return {};
    const { agents: configured, config } = this.runtime.settings;
    assertNamesExist('agent', agents, configured);
    assertNamesExist('workflow', workflows ?? [], this.runtime.workflows);
    const defaultBudgetUsd = config.limits.budget_usd;
    return {
      agents: [...new Set(agents)],
      workflows: workflows && [...new Set(workflows)],
      daily_budget_usd: daily_budget_usd ?? Math.max(defaultBudgetUsd, job_budget_usd ?? 0),
      // Only a job budget rejects unpriced models, which would bypass the daily budget.
      job_budget_usd: job_budget_usd ?? (daily_budget_usd && Math.min(defaultBudgetUsd, daily_budget_usd)),
    };
  }

  #add(token: TokenRecord, hash: string): IssuedToken {
    const issued = { token, hash, caller: toCaller(token), revocationListeners: new Set<() => void>() };
    this.all.set(token.name, issued);
    this.#byHash.set(hash, issued);
    return issued;
  }

  #save({ token, hash }: IssuedToken): void {
    const { store } = this.runtime;
    store.write('INSERT OR REPLACE INTO tokens VALUES (?, ?, ?)', token.name, hash, JSON.stringify(token));
  }
}

const createRevokedError = ({ token }: Caller) =>
  new Refusal('unauthenticated', `The token "${token}" was revoked.`);

function assertNamesExist(kind: string, names: string[], configured: ReadonlyMap<string, unknown>): void {
  const unknown = names.find((name) => !configured.has(name));
  if (unknown === undefined) return;
  const available = [...configured.keys()].join(', ') || 'none';
  throw new Refusal(
    'invalid',
    `There is no ${kind} named "${toHeadline(unknown)}". Configured: ${available}.`,
  );
}
