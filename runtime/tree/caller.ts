import { z } from 'zod';

export const Role = z.enum(['operator', 'viewer', 'client']);
export type Role = z.infer<typeof Role>;

/** The authenticated principal of a request. */
export interface Caller {
  /** A viewer can read everything. A client can access only its own work. */
  readonly role: Role;
  /** The owner recorded on the caller's work and sessions. Null for an operator. */
  readonly owner: string | null;
  /** The token's name. Absent for the data directory's operator token. */
  readonly token?: string;
  /** The agents that its work may use. All of them, when absent. */
  readonly agents?: readonly string[];
  /** The workflows that a client may start. None, when absent. */
  readonly workflows?: readonly string[];
  /** The spending limit of each job. */
  readonly budgetUsd?: number;
  /** The spending limit of all its work in a UTC day. */
  readonly dailyBudgetUsd?: number;
}

export const OPERATOR: Caller = { role: 'operator', owner: null };

/** Returns the owner that the caller's queries are restricted to, or null if they are unrestricted. */
export const getOwnerScope = (caller: Caller): string | null =>
  caller.role === 'client' ? caller.owner : null;

export const canSee = (caller: Caller, { owner }: { owner: string | null }): boolean =>
  caller.role !== 'client' || caller.owner === owner;

export const canUseWorkflow = ({ role, workflows = [] }: Caller, name: string): boolean =>
  role !== 'client' || workflows.includes(name);
