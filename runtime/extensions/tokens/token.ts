import { z } from 'zod';
import { type Caller, Role } from '../../tree/caller.ts';

const usd = z.number().nonnegative();

export const TokenRequest = z
  .strictObject({
    name: z
      .string()
      .toLowerCase()
      .regex(/^[a-z0-9][\w-]{0,63}$/, 'must be up to 64 letters, digits, dashes and underscores'),
    role: Role,
    agents: z.array(z.string()).optional().describe('The agents that a client may use.'),
    workflows: z.array(z.string()).optional().describe('The workflows that a client may start.'),
    daily_budget_usd: usd.optional().describe("The most that all of a client's work may spend in a UTC day."),
    job_budget_usd: usd.optional().describe("The most that one of a client's jobs may spend."),
  })
  .refine(({ role, agents, workflows }) => role !== 'client' || agents?.length || workflows?.length, {
    path: ['agents'],
    error: 'a client token must name at least one agent or workflow',
  })
  .refine(
    ({ role, agents, workflows, daily_budget_usd, job_budget_usd }) =>
      role === 'client' || (agents ?? workflows ?? daily_budget_usd ?? job_budget_usd) === undefined,
    'Only a client token takes agents and budgets, or workflows.',
  );
export type TokenRequest = z.infer<typeof TokenRequest>;

/** The stored fields of a token, without the hash of its secret. */
export const TokenRecord = z.object({
  ...TokenRequest.shape,
  created_at_unix_ms: z.number(),
  /** Updated at most once per minute. */
  used_at_unix_ms: z.number().optional(),
  revoked_at_unix_ms: z.number().optional(),
});
export type TokenRecord = z.infer<typeof TokenRecord>;

/** Operators share their work and memories, whichever token they hold. */
export const toCaller = ({
  name,
  role,
  agents,
  workflows,
  job_budget_usd,
  daily_budget_usd,
}: TokenRecord): Caller => ({
  role,
  owner: role === 'operator' ? null : `token:${name}`,
  token: name,
  agents,
  workflows,
  budgetUsd: job_budget_usd,
  dailyBudgetUsd: daily_budget_usd,
});
