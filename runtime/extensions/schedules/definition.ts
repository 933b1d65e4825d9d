import { z } from 'zod';
import { RunRequest } from '../../work/agent/spawn.ts';
import { ChannelAddress } from '../channels/address.ts';
import { NonBlankText } from '../../lib/parse.ts';

const YEAR_SECONDS = 366 * 86_400;

const hasExactlyOne = (...values: unknown[]) => values.filter((value) => value !== undefined).length === 1;

export const ScheduleTiming = z
  .strictObject({
    cron: z.string().trim().min(1).max(200).optional(),
    timezone: z.string().max(100).optional().describe("Of the cron pattern. By default, the daemon's."),
    every_seconds: z.int().min(1).max(YEAR_SECONDS).optional(),
    at: z.iso
      .datetime({ offset: true, error: 'must be a time with its offset, such as 2030-01-31T09:00:00+01:00' })
      .optional(),
  })
  .refine(
    ({ cron, every_seconds, at }) => hasExactlyOne(cron, every_seconds, at),
    'needs exactly one of cron, every_seconds and at',
  )
  .refine(({ cron, timezone }) => cron !== undefined || timezone === undefined, {
    path: ['timezone'],
    error: 'applies only to cron',
  });
export type ScheduleTiming = z.infer<typeof ScheduleTiming>;

export const ScheduleDefinition = ScheduleTiming.safeExtend({
  name: z
    .string()
    .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, 'must be up to 64 letters, digits, dots, dashes and underscores'),
  message: NonBlankText.optional().describe('The prompt for an agent.'),
  agent: z.string().optional(),
  budget_usd: RunRequest.shape.budget_usd,
  timeout_seconds: RunRequest.shape.timeout_seconds,
  command: NonBlankText.optional().describe('A shell command, which runs without asking for approval.'),
  workflow: z.string().max(200).optional(),
  input: z.unknown().optional().describe("The workflow's input."),
  on_missed: z.enum(['run_once', 'skip']).default('run_once'),
  on_overlap: z.enum(['skip', 'queue', 'replace', 'allow']).default('skip'),
  deliver: ChannelAddress.optional(),
})
  .refine(
    ({ message, command, workflow }) => hasExactlyOne(message, command, workflow),
    'needs exactly one of message and command, or a workflow',
  )
  .refine(({ workflow, agent }) => workflow === undefined || agent === undefined, {
    path: ['workflow'],
    error: 'takes no agent',
  })
  .refine(({ workflow, input }) => workflow !== undefined || (input ?? null) === null, {
    path: ['input'],
    error: 'applies only to workflow',
  })
  .refine(({ command, agent, budget_usd }) => command === undefined || (agent ?? budget_usd) === undefined, {
    path: ['command'],
    error: 'takes no agent or budget_usd',
  });
export type ScheduleDefinition = z.infer<typeof ScheduleDefinition>;
