import { z } from 'zod';

/** A root's row is rewritten on every change, so its metadata must stay small. */
const MAX_METADATA_BYTES = 16_384;

/** The fields of a request that say whom a root works for. All its descendants share them. */
export const RunMetadata = z.object({
  user: z
    .string()
    .min(1)
    .max(200)
    .refine((user) => user.isWellFormed() && !/\p{Cc}/u.test(user), 'must be printable text')
    .optional()
    .describe("The end user's id. Each user of a token has their own memories and workspace."),
  metadata: z
    .record(z.string(), z.unknown())
    .refine((metadata) => z.json().safeParse(metadata).success, {
      error: 'must hold only JSON values',
      abort: true,
    })
    .refine(
      (metadata) => Buffer.byteLength(JSON.stringify(metadata)) <= MAX_METADATA_BYTES,
      `must be at most ${MAX_METADATA_BYTES} bytes of JSON`,
    )
    .optional()
    .describe("JSON that the app's tools receive. Models do not see it."),
});
export type RunMetadata = z.infer<typeof RunMetadata>;
