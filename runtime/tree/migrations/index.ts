import { initial } from './001-initial.ts';
import { signOuts } from './002-sign-outs.ts';
import { fileReads } from './003-file-reads.ts';
import { questions } from './004-questions.ts';
import { repositories } from './005-repositories.ts';
import { workflowRuns } from './006-workflow-runs.ts';
import { sessionUsers } from './007-session-users.ts';

/**
 * `migrations[n]` upgrades a database from format n to n + 1. The list is append-only: a schema change is a
 * new file of literal SQL in `migrations/`, and a released migration never changes.
 */
export const migrations: readonly string[] = [
  initial,
  signOuts,
  fileReads,
  questions,
  repositories,
  workflowRuns,
  sessionUsers,
];
