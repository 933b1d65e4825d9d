import { z } from 'zod';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import { SteerMode } from '../../../machines/types.ts';
import type { AgentWork } from '../../work/agent/agent.ts';
import { NonBlankText } from '../../lib/parse.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { truncate } from '../../lib/text.ts';
import { defineTool } from '../../work/tool.ts';
import type { Tool } from '../../work/types.ts';
import type { ToolCallWork } from '../../work/tool-call.ts';
import type { PlanEngine } from './engine.ts';
import type { SUPERVISOR_TOOLS, WORKER_TOOLS } from './grants.ts';
import type { PlanWork } from './plan.ts';
import { REVIEW_KINDS } from './record.ts';
import { SegmentDecision } from './requests.ts';
import type { PlanService } from './service.ts';
import type { TaskWork } from './task/task.ts';

type PlanToolResult = ReturnType<Tool['run']>;
type PlanToolDeclaration<Args> = Pick<Tool<Args>, 'description' | 'input' | 'repeatable'> & {
  name: (typeof WORKER_TOOLS | typeof SUPERVISOR_TOOLS)[number];
};

/** Defines a tool that only a plan agent with `role` may call. Logs failures as `bridge_failed`. */
const definePlanTool = <Args>(
  role: string,
  declaration: PlanToolDeclaration<Args>,
  run: (args: Args, agent: AgentWork, call: ToolCallWork) => PlanToolResult,
) =>
  defineTool({
    repeatable: true,
    ...declaration,
    optIn: true,
    async run(args, call) {
      const { host } = call;
      if (!host.is('agent') || host.record.attribution?.role !== role)
        throw new Refusal('forbidden', `Only a plan's ${role} can call ${declaration.name}.`);
      try {
        return await run(args, host, call);
      } catch (error) {
        if (!call.isStopRequested && !call.runtime.isClosing)
          host.log('bridge_failed', {
            request: declaration.name,
            reason: truncate(getErrorMessage(error), PREVIEW_LENGTH.text),
          });
        throw error;
      }
    },
  });

const defineWorkerTool = <Args>(
  declaration: PlanToolDeclaration<Args>,
  run: (args: Args, task: TaskWork, agent: AgentWork, call: ToolCallWork) => PlanToolResult,
) =>
  definePlanTool('worker', declaration, (args, agent, call) =>
    run(args, agent.parent as TaskWork, agent, call),
  );

const defineSupervisorTool = <Args>(
  getService: () => PlanService,
  declaration: PlanToolDeclaration<Args>,
  run: (args: Args, plan: PlanWork, control: PlanEngine['control']) => PlanToolResult,
) =>
  definePlanTool('supervisor', declaration, (args, agent) => {
    const { control } = getService().engine;
    const plan = agent.parent as PlanWork;
    if (!plan.supervisor.hasLock)
      throw new Refusal('forbidden', 'The operator holds the lock, so you can only advise.');
    return run(args, plan, control);
  });

const workerTools = [
  defineWorkerTool(
    {
      name: 'notify_supervisor',
      description: 'Sends the supervisor a reply or a short report. It arrives at once.',
      input: z.object({ message: NonBlankText }),
    },
    ({ message }, task, agent) => ({ delivery_id: task.parent.supervisor.receive(agent, 'reply', message) }),
  ),
  defineWorkerTool(
    {
      name: 'escalate_to_supervisor',
      description:
        'Tells the supervisor of something that you cannot settle alone. With wait, it returns the answer, once there is one.',
      input: z.object({ message: NonBlankText, wait: z.boolean().optional() }),
    },
    ({ message, wait }, { parent: { supervisor } }, agent, call) =>
      wait
        ? supervisor.ask(agent, call, message)
        : { delivery_id: supervisor.receive(agent, 'escalation', message) },
  ),
  defineWorkerTool(
    {
      name: 'review_step',
      description:
        'Has a reviewer judge a step: your plan for it (in notes), its code, or its code and tests. Returns the verdict and findings.',
      input: z.object({
        step: z.int().nonnegative(),
        kind: z.enum(REVIEW_KINDS),
        notes: z.string().default(''),
      }),
    },
    (request, task, _, call) => call.parkWhile('reply', task.reviews.request(request, call.signal)),
  ),
  defineWorkerTool(
    {
      name: 'request_segment_expansion',
      description:
        "Asks for work in another of the plan's repositories. If that is approved, a later worker does it there.",
      input: z.object({
        repo: NonBlankText,
        reason: NonBlankText.max(2000).describe('What must be done there, and why.'),
      }),
    },
    ({ repo, reason }, task, agent) => task.segments.request(agent, repo, reason),
  ),
];

export const createPlanTools = (getService: () => PlanService): Tool[] => [
  ...workerTools,
  defineSupervisorTool(
    getService,
    {
      name: 'send_agent_message',
      description:
        'Sends a running agent a message, which is the answer if it waits on a question. Apart from answers, one agent can be sent one message every 30 s.',
      input: z.object({
        to: NonBlankText.describe('A task id, an agent id or a w number.'),
        message: NonBlankText,
        mode: SteerMode.default('next'),
      }),
    },
    (mail, plan, { sendMail }) => sendMail(plan, 'supervisor', mail),
  ),
  defineSupervisorTool(
    getService,
    {
      name: 'broadcast_message',
      description:
        'Sends every running worker a message, which answers no question. The limit of one message every 30 s holds for each.',
      input: z.object({ message: NonBlankText, mode: SteerMode.default('next') }),
    },
    (mail, plan, { sendMail }) => sendMail(plan, 'supervisor', mail),
  ),
  defineSupervisorTool(
    getService,
    {
      name: 'retry_task',
      description: 'Runs a failed task again, keeping its work so far.',
      input: z.object({ task: NonBlankText }),
    },
    ({ task }, plan, { retryTask }) => retryTask(plan, 'supervisor', task),
  ),
  defineSupervisorTool(
    getService,
    {
      name: 'skip_task',
      description: 'Skips a task, and lets its dependents run without it.',
      input: z.object({ task: NonBlankText }),
    },
    ({ task }, plan, { skipTask }) => skipTask(plan, 'supervisor', task),
  ),
  defineSupervisorTool(
    getService,
    {
      name: 'decide_segment',
      description: "Approves or denies a worker's request for a segment in another repository.",
      input: SegmentDecision,
    },
    (decision, plan, { decideSegment }) => decideSegment(plan, 'supervisor', decision),
  ),
];
