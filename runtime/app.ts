import type { z } from 'zod';
import type { AgentConfig } from './config/schema.ts';
import type { PlaybookConfig } from './models/config.ts';
import type { ToolDefinition } from './user-tool.ts';
import type { WorkflowDefinition } from './work/workflow/definition.ts';

/** The agents, tools and workflows that a program defines in code. */
export interface App {
  /** By name. Each has the keys of `[agents.NAME]` in the config file. */
  readonly agents?: Readonly<Record<string, z.input<typeof AgentConfig>>>;
  /** By name. Each has the keys of `[playbooks.NAME]`. */
  readonly playbooks?: Readonly<Record<string, z.input<typeof PlaybookConfig>>>;
  readonly tools?: readonly ToolDefinition[];
  /** By name. */
  readonly workflows?: Readonly<Record<string, WorkflowDefinition>>;
}

export const defineApp = <Definition extends App>(app: Definition): Definition => app;
