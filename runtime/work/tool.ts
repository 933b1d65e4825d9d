import { z } from 'zod';
import type { ToolDeclaration } from '../models/types.ts';
import { parse, parseAsDeclared } from '../lib/parse.ts';
import { Refusal } from '../lib/refusal.ts';
import type { WorkTypes } from '../tree/work.ts';
import type { Permissions, Tool } from './types.ts';

/** Checks the name of `tool`, and infers `Args` from its `input`. "__" is reserved for the tools of MCP servers. */
export function defineTool<Args, Call = WorkTypes['tool_call']>(tool: Tool<Args, Call>): Tool<Args, Call> {
  if (/^[\w-]{1,64}$/.test(tool.name) && !tool.name.includes('__')) return tool;
  throw new Refusal(
    'invalid',
    `name "${tool.name}" cannot name a tool. Use up to 64 letters, digits, "-" and single "_".`,
  );
}

export function toToolDeclaration({
  name,
  description,
  input,
  inputSchema: given,
}: Pick<Tool, 'name' | 'description' | 'input' | 'inputSchema'>): ToolDeclaration {
  const { $schema, ...inputSchema } = given ?? z.toJSONSchema(input, { io: 'input' });
  return { name, description, inputSchema };
}

/** Looks up the tool `name` and parses `args`. Throws a `Refusal` if either fails. */
export function validateCall(
  { tools }: Pick<Permissions, 'tools'>,
  name: string,
  args: unknown,
): { tool: Tool; args: unknown } {
  const tool = tools.get(name);
  if (!tool) {
    const available = [...tools.keys()].join(', ') || 'none';
    throw new Refusal('unknown', `There is no tool named "${name}". Available: ${available}.`);
  }
  const parseArgs = tool.isUserDefined ? parseAsDeclared : parse;
  return { tool, args: parseArgs(tool.input, args, `arguments for ${name}`) };
}
