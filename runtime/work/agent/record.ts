import type { LoopState } from '../../../machines/agent.ts';
import type { Labels, Mode } from '../../config/schema.ts';
import type { Crash } from '../../models/executors/executor.ts';
import type { Usage } from '../../models/types.ts';
import type { ProcessTrace } from '../../os/processes/types.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { type JsonSchema, parseOutput } from './output-schema.ts';
import type { ProfileOptions } from './profile.ts';
import type { RepeatedCalls } from './repeated-calls.ts';

/** The `variant` of an agent that is an external ACP program. */
export const ACP_VARIANT = 'acp';

/** The git worktree of an isolated run. */
export interface WorktreeSpec {
  path: string;
  branch: string;
  /** The top-level directory of the user's checkout. */
  root: string;
  /** The revision in `root` that `branch` starts from. */
  start: string;
}

export interface AgentSpec extends ProfileOptions {
  /**
   * `run`: a sub-agent, or a run that an operator started; only these can be steered.
   * `job`: the one turn of a job. `follow_up`: a later turn that reads children's results.
   */
  role: 'run' | 'job' | 'follow_up';
  /** The prompt. A follow-up has none. */
  task: string;
  mode: Mode;
  labels?: Labels | undefined;
  /** The number of ancestor agents. */
  depth: number;
  /** The conversation that it continues. Undefined if it starts a new one. */
  thread?: number | undefined;
  /** True if `thread` belongs to a session. */
  session?: boolean | undefined;
  timeoutSeconds?: number | undefined;
  /** The working directory of its tools. Overrides the configured workspace. */
  workspace?: string | undefined;
  /** Its own worktree, which contains `workspace`. */
  worktree?: WorktreeSpec | undefined;
  /** The JSON Schema that its result, as JSON text, must satisfy. */
  outputSchema?: JsonSchema | undefined;
}

/** What one call is charged. */
export interface Charge {
  model: string;
  usage: Usage;
  /** Null when the model's price is unknown. */
  usd: number | null;
  /** The upper bound on the cost of a call whose final usage is unknown. */
  maxUsd?: number | undefined;
}

export interface AgentProgress {
  /** The fields of the machine's context that differ from `INITIAL_LOOP_STATE`. */
  loop?: Partial<LoopState>;
  /** True once the prompt is in the transcript. */
  prompted?: boolean;
  /** The model of its latest call. */
  model?: string;
  promptVersion?: string;
  /** Its own cost and tokens, without its descendants'. */
  usd?: number;
  usage?: Usage;
  toolCalls?: number;
  lastTool?: string;
  /** The worst-case charge of the call in flight. Applied after a restart, when no usage can be reported. */
  call?: Charge | undefined;
  /** The output tokens of its last reply that were not text or tool arguments. */
  reasoningTokens?: number | undefined;
  /** The number of consecutive replies that did not end as `complete`. */
  incompleteReplies?: number | undefined;
  /** The concatenated text of the truncated replies since the last complete one. */
  partialAnswer?: string | undefined;
  /** The last complete reply, appended to the truncated replies that it continues. */
  joinedAnswer?: string | undefined;
  /** The number of answers that did not satisfy `outputSchema`. */
  invalidOutputs?: number | undefined;
  repeatedCalls?: RepeatedCalls | undefined;
  /** The work ids of the batches that it has started and not joined. */
  unjoinedBatches?: number[] | undefined;
  /** The number of retries since the last successful call. */
  retrying?: number | undefined;
  worker?: { trace: ProcessTrace; stderrPath: string | undefined } | undefined;
  /** The commit at which it created its worktree's branch. */
  baseCommit?: string;
  /** The tip of its worktree's branch if that has changes, or the reason why they are uncommitted. */
  changes?: { commit: string; error?: never } | { error: string; commit?: never } | undefined;
  /** The node that it runs on. */
  node?: string | undefined;
  /** The id of the question of its latest escalation, until that is answered. */
  escalationId?: number | undefined;
  /** The executor's crash. Cleared when `agent_crashed` is logged. */
  crash?: Crash | undefined;
  /** The number of consecutive daemon crashes during which it had an effect in flight. */
  strikes?: number | undefined;
  /** Steps of the run and its follow-ups together, which share one limit. */
  stepsWithFollowUps?: number;
}

export type AgentRecord = WorkRecord<AgentSpec, AgentProgress>;

export const isAgent = (record: WorkRecord): record is AgentRecord => record.kind === 'agent';

/** True if the record's result is JSON that was validated against `outputSchema`. */
export const hasOutput = (record: WorkRecord): boolean =>
  isAgent(record) && record.spec.outputSchema !== undefined && record.outcome?.state === 'succeeded';

export const getOutput = (record: WorkRecord): unknown =>
  hasOutput(record) ? parseOutput(record.outcome?.text ?? '') : undefined;

/** How many batches an ended agent started and never joined. Undefined for none. */
export const countUnjoinedBatches = (record: WorkRecord): number | undefined =>
  (record.outcome && isAgent(record) && record.progress.unjoinedBatches?.length) || undefined;

/** Tells a parent agent where the changes of an isolated run are. Undefined for any other run. */
export function describeChanges(record: WorkRecord): string | undefined {
  if (!isAgent(record) || !record.spec.worktree) return undefined;
  const { path, branch } = record.spec.worktree;
  const { changes } = record.progress;
  if (record.outcome?.state !== 'succeeded') return `Any changes that it made are kept in ${path}.`;
  if (!changes) return 'It changed no files.';
  return changes.commit
    ? `Its changes are on the branch ${branch}, not in your files. To take them: git diff --binary HEAD...${branch} | git apply`
    : `Its changes are uncommitted, in ${path}: ${changes.error}`;
}

export const getThreadId = ({ id, spec }: AgentRecord): number => spec.thread ?? id;
