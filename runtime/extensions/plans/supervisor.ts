import { PREVIEW_LENGTH, type SupervisorAction } from '../../../machines/events.ts';
import type { AgentWork } from '../../work/agent/agent.ts';
import { spawnAgent } from '../../work/agent/spawn.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { createRef } from '../../store/ids.ts';
import type { InboxMessage } from '../../tree/tables/receipts.ts';
import { truncate } from '../../lib/text.ts';
import { DeliveryWork } from '../../work/delivery.ts';
import { QuestionWork, waitForAnswer } from '../../work/question.ts';
import type { ToolCallWork } from '../../work/tool-call.ts';
import type { Work } from '../../tree/work.ts';
import { SUPERVISOR_TOOLS } from './grants.ts';
import type { SupervisorLock } from './record.ts';
import { blocksDependents, describeStates } from './task-states.ts';
import type { PlanItem } from './types.ts';

const MAX_LISTED_TASKS = 50;

export const createLock = (holder: SupervisorLock['holder']): SupervisorLock => ({
  holder,
  pid: process.pid,
  since: Date.now(),
});

type SupervisorMessage = Pick<InboxMessage, 'sender' | 'kind' | 'mode' | 'text'>;

/** Creates a message without a `DeliveryWork`, for when its final state is known immediately. */
export function createInboxMessage(
  { runtime, id: target, record }: Work,
  message: SupervisorMessage,
): InboxMessage {
  const id = runtime.tree.ids.next();
  return { id, ref: createRef(id), target, owner: record.owner, ...message };
}

function createSupervisorPrompt(plan: PlanItem): string {
  const states = plan.getTaskStates();
  const notable = [...states].filter(
    ([, state]) => state === 'running' || state === 'parked' || blocksDependents(state),
  );
  return [
    `You supervise the plan "${plan.definition.name}" (${plan.batchId}). Its tasks: ${describeStates(states)}.`,
    notable
      .slice(0, MAX_LISTED_TASKS)
      .map(([id, state]) => `- ${id}: ${state}`)
      .join('\n'),
    'Messages from its workers or the operator follow. Act where that helps, and answer briefly: the operator reads your answer.',
  ]
    .filter(Boolean)
    .join('\n\n');
}

type SupervisorActionInput = Pick<SupervisorAction, 'action' | 'context' | 'detail'> &
  Partial<SupervisorAction>;

/** A plan's lock, audit log, mailbox and supervisor agent. The fixed rules are in the task machine. */
export class PlanSupervisor {
  constructor(private readonly plan: PlanItem) {}

  get hasLock(): boolean {
    return this.plan.record.progress.lock.holder === 'supervisor';
  }

  /** Logs a supervisor action. The defaults describe a recovery by a fixed rule. */
  record({ context, detail, ...entry }: SupervisorActionInput): void {
    this.plan.log('supervisor_action', {
      classification: 'recovery',
      by: 'rules',
      result: 'success',
      taskId: null,
      ...entry,
      context: truncate(context, PREVIEW_LENGTH.text),
      detail: truncate(detail, PREVIEW_LENGTH.text),
    });
  }

  /** Resumes active turns and reacquires the lock after a restart. */
  recover(): void {
    const { plan } = this;
    const { progress } = plan.record;
    for (const turn of this.#activeTurns) turn.recover();
    if (!plan.isLive) return;
    const context = `Troupe restarted. The ${progress.lock.holder} held the lock in process ${progress.lock.pid}.`;
    progress.lock = createLock(progress.lock.holder);
    const tasks = plan.liveTasks.map(({ task }) => task.id).join(', ') || 'none';
    this.record({ action: 'recover_plan', context, detail: `Tasks that were running: ${tasks}.` });
  }

  /** Reports a `problem` that the fixed rules cannot resolve. */
  escalate(task: Work, problem: string, advice: string): void {
    const taskId = task.record.attribution?.taskId ?? null;
    this.record({
      action: 'escalate',
      classification: 'escalation',
      taskId,
      context: problem,
      detail: advice,
    });
    this.receive(task, 'escalation', `${problem}\n${advice}`);
  }

  /** Receives a reply or an escalation. Forwards it to the agent, if there is one and it holds the lock. */
  receive(from: Work, kind: 'reply' | 'escalation', text: string): string {
    const { plan } = this;
    const mail = { sender: `w${from.id}`, kind, mode: 'next', text } as const;
    const deliveryId =
      (plan.definition.supervisor && this.hasLock && this.#tryForward(mail)) || this.#storeInMailbox(mail);
    from.log(`${kind}_sent`, { text: truncate(text, PREVIEW_LENGTH.text), to: 'supervisor', deliveryId });
    return deliveryId;
  }

  /** Escalates `text` and parks `call` until it is answered. After a restart, `call` resumes the same wait. */
  async ask(
    worker: AgentWork,
    call: ToolCallWork,
    text: string,
  ): Promise<{ delivery_id: string | undefined; answer: unknown }> {
    const { answer, question } = await waitForAnswer(call, () => {
      if (worker.inbox.openEscalation)
        throw new Refusal('conflict', 'You already wait on a question. Ask this one once that is answered.');
      const created = QuestionWork.create(call, { text });
      created.record.progress.deliveryId = this.receive(worker, 'escalation', text);
      worker.record.progress.escalationId = created.id;
      worker.markDirty();
      return created;
    });
    return { delivery_id: question.progress.deliveryId, answer };
  }

  /** Whether a delivery is still in the queue of the supervisor agent's turn. */
  hasUnread(deliveryId: string | undefined): boolean {
    return this.#activeTurns.some(({ inbox }) => inbox.messages.some(({ ref }) => ref === deliveryId));
  }

  /** Delivers `mail` to the agent's active turn, or starts a new turn. */
  sendToAgent(mail: SupervisorMessage): DeliveryWork {
    const delivery = DeliveryWork.create(this.#activeTurns[0] ?? this.#startTurn(), mail);
    delivery.start();
    return delivery;
  }

  get #activeTurns(): AgentWork[] {
    const turns = [...this.plan.children].filter((child) => child.is('agent'));
    return turns.filter(({ isLive, isStopRequested }) => isLive && !isStopRequested);
  }

  #tryForward(mail: SupervisorMessage): string | null {
    try {
      return this.sendToAgent(mail).record.ref;
    } catch (error) {
      this.plan.log('bridge_failed', { request: 'wake the supervisor', reason: getErrorMessage(error) });
      return null;
    }
  }

  /** Marks `mail` as delivered to the plan itself, where the operator reads it. */
  #storeInMailbox(mail: SupervisorMessage): string {
    const message = createInboxMessage(this.plan, mail);
    this.plan.runtime.receipts.setState(message, 'delivered');
    return message.ref;
  }

  #startTurn(): AgentWork {
    const { plan } = this;
    const agentId = `supervisor-${plan.record.progress.supervisorTurns + 1}`;
    const turn = spawnAgent(
      plan.runtime,
      { task: createSupervisorPrompt(plan), agent: plan.definition.supervisor ?? undefined },
      {
        parent: plan,
        session: plan.id,
        attribution: { batchId: plan.batchId, agentId, role: 'supervisor' },
        assignment: { name: `supervisor of ${plan.definition.name}`, grants: [...SUPERVISOR_TOOLS] },
      },
    );
    turn.record.budget = { usd: plan.settings.config.limits.budget_usd, explicit: false };
    plan.record.progress.supervisorTurns++;
    plan.markDirty();
    turn.start();
    return turn;
  }
}
