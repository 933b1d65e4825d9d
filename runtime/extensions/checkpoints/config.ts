import { z } from 'zod';
import { defineConfigSection } from '../../config/section.ts';

export const MB = 2 ** 20;

const CheckpointsConfig = z.strictObject({
  /** The workspaces that get checkpoints. `git` selects those inside a git repository. */
  workspaces: z.enum(['git', 'all', 'none']).default('git'),
  max_files: z.int().positive().default(200_000),
  max_file_megabytes: z.number().positive().max(256).default(10),
  max_megabytes: z.number().positive().default(2048),
});
export type CheckpointsConfig = z.infer<typeof CheckpointsConfig>;

export const checkpointsSection = defineConfigSection({
  shape: { checkpoints: CheckpointsConfig.prefault({}) },
});
