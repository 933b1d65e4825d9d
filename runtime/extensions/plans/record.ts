import type { ReviewVerdict } from '../../../machines/events.ts';
import type { TaskRetryState } from '../../../machines/task.ts';
import type { BatchProgress } from '../../work/batch.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { PlanBranch } from './plan-branch.ts';
import type { Plan } from './input/plan.ts';

/** A plan as accepted at launch. Immutable. */
export interface PlanDefinition extends Plan {
  agent: string;
  /** By repository id. */
  branches: Record<string, PlanBranch>;
  /** The parent directory of the worktrees or, without git, the tasks' working directory. */
  folder: string;
}

export interface PlanSpec {
  lanes: number;
  source: string;
  artifacts: string;
  /** True for the bundled example, which runs on playbooks regardless of the config. */
  example: boolean;
}

/** Determines who handles the plan's failures. */
export interface SupervisorLock {
  holder: 'supervisor' | 'operator';
  /** The pid of the daemon in which it was acquired. */
  pid: number;
  since: number;
}

export interface PlanProgress extends BatchProgress {
  skipped: string[];
  lock: SupervisorLock;
  supervisorTurns: number;
  /** The time of the supervisor agent's last message, by recipient id. */
  mailedAt: Record<string, number>;
}

export type PlanRecord = WorkRecord<PlanSpec, PlanProgress>;

/** The part of a task in one repository. Without git, a task has one segment with `repo` null. */
export interface SegmentProgress {
  repo: string | null;
  /** True if a worker finished it and no review or verification has rejected it since. */
  worked: boolean;
  /** Set only for a segment that was added while the task ran. */
  reason?: string;
}

export const REVIEW_KINDS = ['plan', 'code', 'tests'] as const;

export interface TaskReview {
  repo: string | null;
  step: number;
  kind: (typeof REVIEW_KINDS)[number];
  reviewer: number;
  /** Null while the reviewer is running. */
  verdict: ReviewVerdict | null;
}

export interface SegmentExpansion {
  repo: string;
  reason: string;
  state: 'requested' | 'approved' | 'denied';
}

export interface TaskProgress {
  course: TaskRetryState;
  lane: number | null;
  segments: SegmentProgress[];
  reviews: TaskReview[];
  expansions: SegmentExpansion[];
  /** The merge commit on the plan branch, by repository id. */
  merges: Record<string, string>;
  /** The number of workers started, over all attempts. */
  workers: number;
  verifications: number;
  /** The latest worker. `cut_off`: a daemon stop interrupted the command. `heard`: outcome processed. */
  worker?: { id: number; state: 'open' | 'cut_off' | 'heard' };
  /** The last text read from STATUS.md, and the path of the copy that workers edit. */
  status?: { text: string; file: string };
  checklist?: { currentStep: string | null; checked: number; total: number };
  /** The highest progress score so far. An iteration makes progress if it exceeds this. */
  best: number;
  /** Review or verification findings for the next worker to fix. */
  finding?: string | undefined;
  /** The error of the last worker, if it failed. */
  lastFailure?: string | undefined;
  /** A question that the last worker was waiting on when it ended. */
  unanswered?: string | undefined;
  /** Set after the merge. Describes the changes that are not on the plan branch. */
  notes?: string[];
  /** The paths of its existing worktrees. */
  worktrees: string[];
}

export type TaskRecord = WorkRecord<{ taskId: string }, TaskProgress>;

export const isPlan = (record: WorkRecord): record is PlanRecord => record.variant === 'plan';

/** Selects the ids of `@plan` and its children (tasks and supervisor turns). The next adds grandchildren. */
export const PLAN_AND_TASKS = 'SELECT @plan UNION ALL SELECT id FROM work WHERE parent = @plan';
export const PLAN_TASKS_AND_AGENTS = `SELECT @plan UNION ALL SELECT id FROM work WHERE parent IN (${PLAN_AND_TASKS})`;
