import { z } from 'zod';
import { ExitClass, ParkReason } from '../../../../machines/types.ts';
import { Row } from '../../../operations/queries/rows.ts';
import { REVIEW_KINDS } from '../record.ts';
import { TaskState } from '../task-states.ts';

/* The API's response schemas for plans. A field that does not apply is null. */

const PlanAgentStatus = z.enum([
  'spawning',
  'running',
  'wrapping_up',
  'exited',
  'crashed',
  'timed_out',
  'killed',
]);

/** A worker, a reviewer, a supervisor turn or a command. */
export const PlanAgent = z.object({
  agent_id: z.string(),
  /** The address of its row, events and transcript. */
  work_id: z.string(),
  role: z.string().describe('worker, reviewer, supervisor, shell or verify'),
  status: PlanAgentStatus,
  parked_on: ParkReason.nullable(),
  lane: z.number().nullable(),
  task_id: z.string().nullable(),
  repo_id: z.string().nullable(),
  pid: z.number().nullable(),
  attempt: z.number(),
  /** True if it resumed from its transcript after an interruption. */
  resumed: z.boolean(),
  /** True if it has ended. */
  historical: z.boolean(),
  started_at_unix_ms: z.number(),
  elapsed_ms: z.number(),
  context_pct: z.number().nullable(),
  cost_usd: z.number().nullable(),
  input_tokens: z.number(),
  output_tokens: z.number(),
  cache_read_tokens: z.number(),
  cache_write_tokens: z.number(),
  tool_calls: z.number(),
  last_tool: z.string().nullable(),
  cwd: z.string().nullable(),
  exit_class: ExitClass.nullable(),
  stderr_path: z.string().nullable(),
});
export type PlanAgent = z.infer<typeof PlanAgent>;

/** From the task's STATUS.md. */
const ChecklistView = z.object({
  current_step: z.string().nullable(),
  checked: z.number(),
  total: z.number(),
  iteration: z.number(),
  reviews: z.number(),
});

export const LaneView = z.object({
  lane: z.number(),
  status: z.enum(['idle', 'preparing', 'running', 'reviewing', 'merging', 'paused', 'backoff', 'stopping']),
  task_id: z.string().nullable(),
  /** The task's row. */
  work_id: z.string().nullable(),
  repo_id: z.string().nullable(),
  /** `TASK::repo`, for a task that has more than one segment. */
  segment_id: z.string().nullable(),
  packet_home: z.string().nullable(),
  /** The latest worker, which may have ended. */
  worker: PlanAgent.nullable(),
  reviewer: PlanAgent.nullable(),
  progress: ChecklistView.nullable(),
  /** The task's cost over all its iterations. */
  cost_usd: z.number().nullable(),
});
export type LaneView = z.infer<typeof LaneView>;

export const TaskView = z.object({
  id: z.string(),
  title: z.string(),
  kind: z.enum(['agent', 'shell']),
  depends_on: z.array(z.string()),
  state: TaskState,
  parked_on: ParkReason.nullable(),
  /** Within `running`: preparing, working, reviewing or merging. */
  step: z.string().nullable(),
  /** True if it was done before the plan started. */
  done_before: z.boolean(),
  /** Null until it starts. */
  work_id: z.string().nullable(),
  /** Its latest worker's or command's row. */
  worker_id: z.string().nullable(),
  attempt: z.number(),
  lane: z.number().nullable(),
  size: z.string().nullable(),
  review_level: z.number(),
  packet: z.string().nullable(),
  packet_home: z.string().nullable(),
  segments: z.array(
    z.object({
      id: z.string(),
      repo_id: z.string(),
      state: z.enum(['pending', 'active', 'worked', 'merged']),
      /** Set only for a segment that was added while the task ran. */
      reason: z.string().nullable(),
    }),
  ),
  expansions: z.array(
    z.object({ repo: z.string(), reason: z.string(), state: z.enum(['requested', 'approved', 'denied']) }),
  ),
  reviews: z.array(
    z.object({
      repo_id: z.string().nullable(),
      step: z.number(),
      kind: z.enum(REVIEW_KINDS),
      verdict: z.enum(['APPROVE', 'REVISE', 'RETHINK', 'UNAVAILABLE']).nullable(),
      work_id: z.string(),
    }),
  ),
  progress: ChecklistView.nullable(),
  /** Its commit on the plan's branch, by repository. */
  merges: z.record(z.string(), z.string()),
  /** The paths of its existing worktrees. */
  worktrees: z.array(z.string()),
  conflict: z.object({ reason: z.string(), files: z.array(z.string()) }).nullable(),
  /** The worker's open question. Mail to the task answers it. */
  question: z.string().nullable(),
  exit_class: ExitClass.nullable(),
  error: z.string().nullable(),
  cost_usd: z.number().nullable(),
  started_at_unix_ms: z.number().nullable(),
  elapsed_ms: z.number().nullable(),
});
export type TaskView = z.infer<typeof TaskView>;

export const PlanView = Row.extend({
  batch_id: z.string(),
  source: z.string(),
  artifacts: z.string(),
  /** True for the bundled example, which runs on playbooks. */
  example: z.boolean(),
  /** The parent directory of the worktrees or, without git, the tasks' working directory. */
  folder: z.string(),
  repos: z.array(z.object({ id: z.string(), path: z.string(), branch: z.string() })),
  packet_home: z.string().nullable(),
  verify: z.string().nullable(),
  counts: z.record(TaskState, z.number()),
  /** The outcome text. Null until the plan ends. */
  summary: z.string().nullable(),
  lanes: z.array(LaneView),
  supervisor: z.object({
    /** Null when only the fixed rules supervise. */
    agent: z.string().nullable(),
    /** The active turn. */
    work_id: z.string().nullable(),
    lock: z.object({
      state: z.enum(['held', 'released']),
      holder: z.enum(['supervisor', 'operator']),
      pid: z.number(),
      since_unix_ms: z.number(),
    }),
  }),
});
export type PlanView = z.infer<typeof PlanView>;
