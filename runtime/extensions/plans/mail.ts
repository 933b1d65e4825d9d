import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import type { SteerMode } from '../../../machines/types.ts';
import type { AgentWork } from '../../work/agent/agent.ts';
import { startDelivery } from '../../operations/commands/steer.ts';
import { Refusal } from '../../lib/refusal.ts';
import { truncate, toHeadline } from '../../lib/text.ts';
import type { DeliverySpec } from '../../work/delivery.ts';
import type { PlanWork } from './plan.ts';
import type { MailReport } from './requests.ts';
import { createInboxMessage } from './supervisor.ts';

/** The minimum time between two messages from the supervisor agent to one recipient. */
const RATE_LIMIT_INTERVAL_MS = 30_000;

interface MailRequest {
  /** A task id (for its worker), an agent id or a `w` number. If undefined, all workers. */
  to?: string | undefined;
  message: string;
  mode: SteerMode;
}

function matchesRecipient({ id, record }: AgentWork, to: string | undefined): boolean {
  const { agentId, taskId, role } = record.attribution ?? {};
  if (to === undefined) return role === 'worker';
  const names = [`w${id}`, agentId, role === 'worker' ? taskId : undefined];
  return names.some((name) => name?.toLowerCase() === to.toLowerCase());
}

function findRecipients(plan: PlanWork, to: string | undefined): AgentWork[] {
  const recipients = plan.liveTasks
    .flatMap((task) => [...task.children])
    .filter((work) => work.is('agent'))
    .filter((agent) => agent.isLive && !agent.isStopRequested && matchesRecipient(agent, to));
  if (recipients.length > 0) return recipients;
  throw new Refusal(
    'unknown',
    to === undefined
      ? 'No worker of this plan is running.'
      : `No agent of this plan is running as "${toHeadline(to)}".`,
  );
}

/** Counts a message against the rate limit. Returns an error message if the limit is exceeded. */
function applyRateLimit(plan: PlanWork, { id }: AgentWork): string | undefined {
  const { progress } = plan.record;
  const now = Date.now();
  const recent = Object.fromEntries(
    Object.entries(progress.mailedAt).filter(([, at]) => now - at < RATE_LIMIT_INTERVAL_MS),
  );
  const last = recent[id];
  progress.mailedAt = { [id]: now, ...recent };
  plan.markDirty();
  if (last === undefined) return undefined;
  const waitSeconds = Math.ceil((last + RATE_LIMIT_INTERVAL_MS - now) / 1000);
  return `The supervisor may send one agent one message every ${RATE_LIMIT_INTERVAL_MS / 1000} s. Try again in ${waitSeconds} s.`;
}

/** Answers are not rate limited. A message written before the question was read is not an answer. */
function findRefusal(plan: PlanWork, agent: AgentWork, { kind }: DeliverySpec): string | undefined {
  const question = kind === 'steer' && agent.inbox.openEscalation;
  if (!question) return applyRateLimit(plan, agent);
  if (!plan.supervisor.hasUnread(question.record.progress.deliveryId)) return undefined;
  return 'The agent has asked a question that the supervisor has not read yet. Read it, then send the answer.';
}

/** Records a supervisor message as an action. Returns an error message if it is refused. */
function checkSupervisorMessage(plan: PlanWork, agent: AgentWork, spec: DeliverySpec): string | undefined {
  const { agentId, taskId = null } = agent.record.attribution ?? {};
  const refused = findRefusal(plan, agent, spec);
  plan.supervisor.record({
    action: 'send_message',
    classification: 'control',
    by: 'supervisor',
    result: refused ? 'refused' : 'success',
    taskId,
    context: `To ${agentId}: ${spec.text}`,
    detail: refused ?? 'It was queued.',
  });
  return refused;
}

function sendToAgent(plan: PlanWork, agent: AgentWork, spec: DeliverySpec): MailReport['deliveries'][number] {
  const to = agent.record.attribution?.agentId ?? '';
  const refused = spec.sender === 'supervisor' && checkSupervisorMessage(plan, agent, spec);
  if (!refused) return { delivery_id: startDelivery(plan.runtime, agent.record, spec).message.ref, to };
  const message = createInboxMessage(agent, { kind: 'steer', ...spec });
  agent.inbox.markUndelivered(message, refused, 'rate_limited');
  return { delivery_id: message.ref, to, refused };
}

/** Sends mail to a plan's agents. Each recipient gets a separate delivery and receipt. */
export function sendMail(
  plan: PlanWork,
  sender: 'operator' | 'supervisor',
  { to, message, mode }: MailRequest,
): MailReport {
  const spec = { sender, mode, text: message, kind: to === undefined ? 'broadcast' : 'steer' } as const;
  const deliveries = findRecipients(plan, to).map((agent) => sendToAgent(plan, agent, spec));
  if (to === undefined) {
    const refused = deliveries.filter(({ refused }) => refused).length;
    plan.log('broadcast_sent', {
      text: truncate(message, PREVIEW_LENGTH.text),
      from: sender,
      recipients: deliveries.length,
      refused,
    });
  }
  return { deliveries };
}
