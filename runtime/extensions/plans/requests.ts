import { isAbsolute } from 'node:path';
import { z } from 'zod';
import { NonBlankText } from '../../lib/parse.ts';

export const AbsolutePath = NonBlankText.refine(
  (path) => isAbsolute(path) && !path.includes('\0'),
  "must be an absolute path on the daemon's machine",
);

export const PlanRequest = z
  .object({
    path: AbsolutePath.optional().describe('A plan.toml or a directory of task packets.'),
    example: z.literal(true).optional().describe('Run the bundled example, in scratch repositories.'),
    lanes: z.int().min(1).max(256).optional(),
    repo: AbsolutePath.optional(),
    agent: NonBlankText.optional(),
    budget_usd: z.number().nonnegative().optional(),
    artifacts: AbsolutePath.optional().describe('Where its files go. By default, in the data directory.'),
  })
  .refine(
    ({ path, example }) => (path === undefined) !== (example === undefined),
    'give either path or example',
  )
  .refine(({ repo, example }) => !(repo && example), 'the example runs in repositories of its own');
export type PlanRequest = z.infer<typeof PlanRequest>;

export const SegmentDecision = z.object({
  task: NonBlankText,
  repo: NonBlankText,
  approve: z.boolean(),
  reason: z.string().max(2000).default(''),
});
export type SegmentDecision = z.infer<typeof SegmentDecision>;

export const MailReport = z.object({
  deliveries: z.array(
    z.object({
      delivery_id: z.string(),
      to: z.string(),
      /** Why the rate limit refused it. */
      refused: z.string().optional(),
    }),
  ),
});
export type MailReport = z.infer<typeof MailReport>;
