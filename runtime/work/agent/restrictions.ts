import { isDeepStrictEqual } from 'node:util';
import type { AgentConfig } from '../../config/schema.ts';
import type { Caller } from '../../tree/caller.ts';
import { checkPermission } from '../permissions.ts';
import { Refusal } from '../../lib/refusal.ts';

/* Checks that restrict a client token to its configured agents. */

const RESTRICTED_FIELDS = ['model', 'mode', 'labels'] as const;

const checkDirectPermission = (caller: Caller, tool: string) =>
  checkPermission({ tool }, { approval: 'ask', directCaller: caller });

export const canCallDirectly = (caller: Caller, tool: string): boolean =>
  checkDirectPermission(caller, tool).decision !== 'deny';

export function assertDirectCallAllowed(caller: Caller, tool: string): void {
  const permission = checkDirectPermission(caller, tool);
  if (permission.decision === 'deny') throw new Refusal('forbidden', permission.reason);
}

/** Applies at every depth, because a client can prompt its agent to pass an override to a sub-agent. */
export function assertOverridesAllowed(
  caller: Caller | undefined,
  request: Partial<Record<(typeof RESTRICTED_FIELDS)[number], unknown>>,
  agent: AgentConfig | undefined,
): void {
  if (!caller?.agents || !agent) return;
  const changed = RESTRICTED_FIELDS.find(
    (field) => request[field] !== undefined && !isDeepStrictEqual(request[field], agent[field]),
  );
  if (!changed) return;
  throw new Refusal(
    'forbidden',
    `This token uses its agents as they are configured, and may not choose the ${changed}. Leave "${changed}" out.`,
  );
}
