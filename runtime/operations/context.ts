import { z } from 'zod';
import type { ConfigSection } from '../config/section.ts';
import type { Settings } from '../config/settings.ts';
import type { Refusal } from '../lib/refusal.ts';
import type { DailySpend } from '../tree/budget/daily-spend.ts';
import type { Caller } from '../tree/caller.ts';
import type { WorkRecord } from '../tree/record.ts';
import type { IdempotencyKeys } from '../tree/tables/idempotency.ts';
import type { WorkContext } from '../work/types.ts';
import type { PauseState } from './commands/pause-state.ts';
import type { Retention } from './history/retention.ts';
import type { ServiceActors } from './service-actors.ts';

/** An external service that the daemon depends on. */
export const Dependency = z.object({
  kind: z.enum(['model', 'channel', 'mcp', 'nats']),
  name: z.string(),
  state: z.enum(['up', 'degraded', 'down', 'unknown']),
  error: z.string().optional(),
});
export type Dependency = z.infer<typeof Dependency>;

export const StatusProblem = z.object({ problem: z.string(), fix: z.string() });
export type StatusProblem = z.infer<typeof StatusProblem>;

/** An extension's part of the daemon's status. */
export interface StatusReport {
  dependencies?: Dependency[];
  problems?: StatusProblem[];
}

/** Authenticates named tokens. Each `authenticate` method throws a `Refusal` for a revoked token. */
export interface TokenVerifier {
  /** Returns undefined if `secret` is not a token's. */
  authenticateSecret(secret: string): Caller | undefined;
  /** For a browser whose signed cookie names the token. */
  authenticateName(name: string): Caller;
  getSecretHash(name: string): string | undefined;
  isRevoked(caller: Caller): boolean;
  assertNotRevoked(caller: Caller): void;
  /** Calls `listener` when the caller's token is revoked, or now if it already was. Returns `unsubscribe`. */
  onRevoked(caller: Caller, listener: (reason: Refusal) => void): () => void;
}

/** The points at which core queries and the HTTP server call an extension. Its `start` sets them. */
export interface OperationHooks {
  /** Without it, only the operator token is valid. */
  tokenVerifier?: TokenVerifier;
  /** Returns the `segment_id` of an agent's view. */
  getSegmentId?(agent: WorkRecord): string | undefined;
  /** Adds `rules` to the allow list of each of `agents` in the config file. Throws a `Refusal` if it cannot. */
  saveAllowRules?(agents: readonly string[], rules: readonly string[]): Promise<unknown>;
  /** The agent tools that the MCP endpoint also serves, each call as a job. */
  readonly endpointToolNames: string[];
}

/** The dependencies of commands, queries and extensions. */
export interface OperationContext extends WorkContext {
  readonly configFile: string;
  readonly configSections: readonly ConfigSection[];
  /** The URL of the HTTP API, for links. Undefined in a runtime without one. */
  readonly url: string | undefined;
  /** The URL of the NATS server through which nodes are reached. */
  readonly nats: string | undefined;
  readonly idempotencyKeys: IdempotencyKeys;
  readonly dailySpend: DailySpend;
  readonly retention: Retention;
  readonly pause: PauseState;
  readonly serviceActors: ServiceActors;
  readonly hooks: OperationHooks;
  getStatusReports(settings: Settings): Promise<StatusReport[]>;
  /** The extensions' stored data that names something which `settings` lacks. */
  findBrokenReferences(settings: Settings): StatusProblem[];
  /** New root items start with `settings`. Running work keeps the settings that it started with. */
  reconfigure(settings: Settings): Promise<void>;
}
