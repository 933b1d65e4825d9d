import { resolveProfile } from '../../work/agent/profile.ts';
import { Refusal } from '../../lib/refusal.ts';
import { toHeadline } from '../../lib/text.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Task } from './input/plan.ts';
import type { PlanWork } from './plan.ts';
import type { SupervisorLock } from './record.ts';
import type { SegmentDecision } from './requests.ts';
import { describeStates, isSettled } from './task-states.ts';
import { createLock } from './supervisor.ts';

/* Commands of the operator and the supervisor agent. Each validates before it changes any state. */

type PlanController = 'operator' | 'supervisor';

/** Bounds the cost of a supervisor agent that keeps retrying a task. */
const MAX_SUPERVISOR_ATTEMPTS = 3;

const createConflictError = (message: string) => new Refusal('conflict', message);

/** Restores an ended plan to the tree, if it has been removed. */
function ensureInTree(plan: PlanWork): PlanWork {
  return plan.runtime.tree.get(plan.id) === plan ? plan : plan.restore();
}

function assertNotStopping(plan: PlanWork): void {
  if (plan.isLive && plan.isStopRequested)
    throw createConflictError('The plan is being stopped. Try again once it has ended.');
}

function assertRunning(plan: PlanWork): void {
  assertNotStopping(plan);
  if (!plan.isLive) throw createConflictError(`The plan has already ended (${plan.record.state}).`);
}

function requireTask(plan: PlanWork, id: string): Task {
  const task = plan.findTask(id);
  if (!task) throw new Refusal('unknown', `The plan has no task "${toHeadline(id)}".`);
  return task;
}

const findLiveTask = (plan: PlanWork, { id }: Task) => plan.liveTasks.find(({ task }) => task.id === id);

function recordAction(
  plan: PlanWork,
  by: PlanController,
  action: string,
  task: Task | null,
  context: string,
  detail: string,
): string {
  plan.supervisor.record({
    action,
    classification: 'control',
    by,
    taskId: task?.id ?? null,
    context,
    detail,
  });
  return detail;
}

export function pausePlan(plan: PlanWork): string {
  assertRunning(plan);
  if (plan.record.progress.paused) return 'The plan is already paused.';
  plan.send({ type: 'PAUSE' });
  const detail = 'Paused. Agents stop at their next step, commands run to their end, and no task starts.';
  return recordAction(plan, 'operator', 'pause', null, describeStates(plan.getTaskStates()), detail);
}

/** Resumes a plan after a pause, a resolved conflict or a kill. */
export function resumePlan(plan: PlanWork): string {
  assertNotStopping(plan);
  const states = plan.getTaskStates();
  const context = describeStates(states);
  const conflicted = plan.liveTasks.filter(({ parkedOn }) => parkedOn === 'conflict');
  if (plan.isLive) {
    if (!plan.record.progress.paused && conflicted.length === 0)
      throw createConflictError(`There is nothing to resume: the plan is running (${context}).`);
    const detail = recordAction(plan, 'operator', 'resume', null, context, 'Resumed.');
    plan.send({ type: 'RESUME' });
    for (const task of conflicted) task.send({ type: 'RETRY' });
    return detail;
  }

  const killed = [...plan.startedTasks].filter(([id]) => states.get(id) === 'cancelled');
  if (killed.length === 0 && ![...states.values()].includes('pending')) {
    const advice = [...states.values()].includes('failed') ? ' Retry or skip what failed.' : '';
    throw createConflictError(`The plan has nothing left to run (${context}).${advice}`);
  }
  ensureInTree(plan).updateSchedule(() => killed.forEach(([, task]) => plan.retryTask(task)));
  return recordAction(
    plan,
    'operator',
    'resume',
    null,
    context,
    `Resumed, as attempt ${plan.record.attempt}.`,
  );
}

/** Adds `usd` to the budgets of `task` and `plan`, and wakes the work that is parked on them. */
function raiseBudgets(plan: PlanWork, task: WorkRecord, usd: number): void {
  for (const budgetOwner of [plan.record, task])
    if (budgetOwner.budget) budgetOwner.budget = { ...budgetOwner.budget, usd: budgetOwner.budget.usd + usd };
  plan.runtime.ledger.notifyTopUp();
}

export function retryTask(plan: PlanWork, by: PlanController, id: string, topUpUsd = 0): string {
  assertNotStopping(plan);
  const task = requireTask(plan, id);
  const work = findLiveTask(plan, task);
  if (work?.parkedOn === 'conflict') {
    const detail = recordAction(
      plan,
      by,
      'retry_task',
      task,
      'It was parked on a conflict.',
      `${task.id} tries again.`,
    );
    raiseBudgets(plan, work.record, topUpUsd);
    plan.markDirty();
    work.send({ type: 'RETRY' });
    return detail;
  }
  const state = plan.getTaskStates().get(task.id);
  const last = plan.startedTasks.get(task.id);
  if (!last?.outcome || isSettled(state))
    throw createConflictError(
      `${task.id} cannot be retried: its state is ${state}. Only a failed, killed or conflicted task can be.`,
    );
  if (by === 'supervisor' && (last.attempt >= MAX_SUPERVISOR_ATTEMPTS || state === 'cancelled'))
    throw createConflictError(
      `${task.id} was killed or has had ${MAX_SUPERVISOR_ATTEMPTS} attempts, so only the operator can retry it.`,
    );

  const context = `${last.outcome.exitClass}: ${last.outcome.text}`;
  raiseBudgets(plan, last, topUpUsd);
  ensureInTree(plan).updateSchedule(() => plan.retryTask(last));
  return recordAction(
    plan,
    by,
    'retry_task',
    task,
    context,
    `${task.id} runs again, as attempt ${last.attempt}.`,
  );
}

/** Skips a task. Its dependents run without its changes. */
export function skipTask(plan: PlanWork, by: PlanController, id: string): string {
  assertNotStopping(plan);
  const task = requireTask(plan, id);
  const state = plan.getTaskStates().get(task.id);
  if (isSettled(state)) throw createConflictError(`${task.id} cannot be skipped: its state is ${state}.`);
  if (plan.record.state === 'cancelled') throw createConflictError('The plan was killed. Resume it first.');
  const detail = recordAction(
    plan,
    by,
    'skip_task',
    task,
    `Its state was ${state}.`,
    `${task.id} is skipped.`,
  );
  ensureInTree(plan).updateSchedule(() => plan.record.progress.skipped.push(task.id));
  findLiveTask(plan, task)?.cancel(`Skipped by the ${by}.`);
  return detail;
}

export function decideSegment(
  plan: PlanWork,
  by: PlanController,
  { task: id, repo, approve, reason }: SegmentDecision,
): string {
  const task = requireTask(plan, id);
  const work = findLiveTask(plan, task);
  const request = work?.segments.requested.find(
    (expansion) => expansion.repo.toLowerCase() === repo.toLowerCase(),
  );
  if (!work || !request)
    throw createConflictError(`${task.id} has no open request for a segment in "${toHeadline(repo)}".`);
  const detail =
    `${task.id} ${approve ? 'gets' : 'does not get'} a segment in ${request.repo}. ${reason}`.trim();
  recordAction(plan, by, 'decide_segment', task, request.reason, detail);
  work.segments.decide(request, approve, by, reason);
  return detail;
}

/** While the operator holds the lock, crashes are not retried and the supervisor's tools are rejected. */
export function transferLock(plan: PlanWork, holder: SupervisorLock['holder']): string {
  assertRunning(plan);
  const { progress } = plan.record;
  if (progress.lock.holder === holder) throw createConflictError(`The ${holder} already holds the lock.`);
  const context = `The ${progress.lock.holder} held the lock.`;
  progress.lock = createLock(holder);
  plan.markDirty();
  return recordAction(plan, 'operator', 'take_lock', null, context, `The ${holder} holds the lock now.`);
}

export function messageSupervisor(plan: PlanWork, text: string): { delivery_id: string; work_id: string } {
  const agent = plan.definition.supervisor;
  if (agent === null)
    throw createConflictError('This plan has no supervisor agent. Name one with the key "supervisor".');
  if (plan.record.stop || plan.record.state === 'cancelled')
    throw createConflictError('The plan was killed. Resume it first.');
  resolveProfile(plan.settings, plan.runtime.tools, { agent });
  const { message } = ensureInTree(plan).supervisor.sendToAgent({
    sender: 'operator',
    kind: 'steer',
    mode: 'next',
    text,
  });
  return { delivery_id: message.ref, work_id: `w${message.target}` };
}
