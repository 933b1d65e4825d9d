/* The names of the opt-in tools that a plan grants to its agents. */

export const WORKER_TOOLS = [
  'notify_supervisor',
  'escalate_to_supervisor',
  'review_step',
  'request_segment_expansion',
] as const;

export const SUPERVISOR_TOOLS = [
  'send_agent_message',
  'broadcast_message',
  'retry_task',
  'skip_task',
  'decide_segment',
  'list_active_agents',
  'read_agent_status',
  'read_agent_replies',
  'read_agent_events',
] as const;
