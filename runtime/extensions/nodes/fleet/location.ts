import type { AgentWork } from '../../../work/agent/agent.ts';
import { getWorkspaceOwner } from '../../../work/owner-workspace.ts';
import { listAncestorAgents } from '../../../work/workspace/worktree-plan.ts';
import type { NodeLocation } from '../protocol.ts';

/** The directory of a remote agent. Its sub-agents, follow-ups and later turns have the same one. */
export function getNodeLocation(agent: AgentWork): NodeLocation {
  const owner = getWorkspaceOwner(agent);
  if (owner !== undefined) return { owner };
  const agents = [agent, ...listAncestorAgents(agent)];
  // The agents of a plan read each other's files, and an agent's `workspace` key asks for a shared directory.
  const isShared =
    agent.getLineage().some(({ record }) => record.kind === 'task') ||
    agents.some(({ record }) => agent.settings.agents.get(record.spec.agent)?.workspace);
  if (isShared) return {};
  const { spec, ref } = (agents.findLast(({ record }) => record.spec.mode === 'remote') ?? agent).record;
  const [session] = spec.session ? agent.runtime.sessions.selectWhere('id = ?', spec.thread) : [];
  return { runId: session?.ref ?? ref ?? undefined };
}
