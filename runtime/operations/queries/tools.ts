import { z } from 'zod';
import { TOOL_NAME_SEPARATOR } from '../../config/tool-patterns.ts';
import { toToolDeclaration } from '../../work/tool.ts';
import type { WorkContext } from '../../work/types.ts';

export const ToolView = z.object({
  name: z.string(),
  description: z.string(),
  inputSchema: z.record(z.string(), z.unknown()),
  /** The MCP server that provides the tool. */
  server: z.string().optional(),
  needs_approval: z.boolean(),
  opt_in: z.boolean(),
});
export type ToolView = z.infer<typeof ToolView>;

export const listTools = ({ tools }: Pick<WorkContext, 'tools'>): ToolView[] =>
  [...tools.values()].map((tool) => ({
    ...toToolDeclaration(tool),
    server: tool.name.includes(TOOL_NAME_SEPARATOR) ? tool.name.split(TOOL_NAME_SEPARATOR)[0] : undefined,
    needs_approval: tool.approval !== undefined,
    opt_in: tool.optIn ?? false,
  }));
