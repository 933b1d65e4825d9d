import type { z } from 'zod';
import type { Labels, Mode } from '../../../config/schema.ts';
import type { SandboxPolicy } from '../../../os/processes/config.ts';

/** The id of a plan's repository when it is given as a plain path. */
export const DEFAULT_REPO = 'default';

/** Self-contained JSON: a stored plan runs without its source files. */
export interface Plan {
  name: string;
  /** The plan.toml or the directory of packets. Paths in a plan are absolute unless noted. */
  source: string;
  lanes: number;
  agent: string | null;
  reviewer: string | null;
  supervisor: string | null;
  /** A shell command that must pass before a task merges. */
  verify: string | null;
  /** Overrides the sandbox that commands would inherit from the plan's agents. */
  sandbox?: SandboxPolicy | boolean | undefined;
  /** Paths by id. Empty for a plan that runs without git. */
  repos: Record<string, string>;
  /** The id of the repository for tasks that name none. */
  repo: string | null;
  budgetUsd: number | null;
  tasks: Task[];
}

export interface Task {
  id: string;
  title: string;
  /** The source location, as `file` or `file:line`. */
  origin: string;
  work: { kind: 'agent'; prompt: string } | { kind: 'shell'; command: string };
  /** Task ids, in the letter case of their definitions. */
  dependsOn: string[];
  /** Files, directories and globs, relative to the repository. */
  files: string[];
  size: string | null;
  /** 0 none, 1 plan, 2 plus code, 3 plus tests. */
  review: number;
  steps: TaskStep[];
  repo: string | null;
  /** One per repository, sorted by `after`. Empty without git. */
  segments: TaskSegment[];
  agent: string | null;
  mode: z.infer<typeof Mode> | null;
  timeoutSeconds: number | null;
  budgetUsd: number | null;
  /** The labels that its node must have, in remote mode. */
  labels: Labels | null;
  packet: TaskPacket | null;
  done: boolean;
}

export interface TaskPacket {
  folder: string;
  /** Its STATUS.md when the plan was read. */
  status: string | null;
  /** The id of the plan's repository in which it is committed, if any. Set at launch. */
  home: string | null;
}

export interface TaskSegment {
  repo: string;
  after: string[];
}

export interface TaskStep {
  number: number;
  name: string;
  checkboxes: Checkbox[];
  /** The repositories of its `Segment:` headings. */
  segments: string[];
}

export interface Checkbox {
  text: string;
  checked: boolean;
  segment: string | null;
}

/** A validation error that prevents a plan from running. */
export interface PlanProblem {
  origin: string;
  message: string;
}

export const formatProblem = ({ origin, message }: PlanProblem): string => `${origin}: ${message}`;

export const createTask = (task: Pick<Task, 'id' | 'title' | 'origin' | 'work'> & Partial<Task>): Task => ({
  dependsOn: [],
  files: [],
  size: null,
  review: 0,
  steps: [],
  repo: null,
  segments: [],
  agent: null,
  mode: null,
  timeoutSeconds: null,
  budgetUsd: null,
  labels: null,
  packet: null,
  done: false,
  ...task,
});

/** Creates a case-insensitive lookup by id. For duplicate ids it returns the first item. */
export function createIdLookup<T>(
  items: readonly T[],
  getId: (item: T) => string,
): (id: string) => T | undefined {
  const byId = new Map(items.toReversed().map((item) => [getId(item).toLowerCase(), item]));
  return (id) => byId.get(id.toLowerCase());
}
