import type { CallToolResult, Tool as RemoteTool } from '@modelcontextprotocol/client';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { z } from 'zod';
import { parse } from '../../lib/parse.ts';
import { getErrorMessage } from '../../lib/refusal.ts';
import { truncateWithNote, truncate, toHeadline } from '../../lib/text.ts';
import type { WorkTypes } from '../../tree/work.ts';
import type { Tool } from '../../work/types.ts';
import { toQualifiedToolName } from './names.ts';
import { formatResult } from './result.ts';
import { restoreKeys, toProviderSchema } from './schema.ts';

const MAX_DESCRIPTION_LENGTH = 4000;
/** Characters reserved for the notice that is appended to a truncated result. */
const TRUNCATION_NOTICE_LENGTH = 50;
/** The server validates the arguments against its own schema. */
const ToolArguments = z.record(z.string(), z.unknown());
const OptionalText = z.string().optional().catch(undefined);

/** `outputSchema` is dropped: checking it could only discard the result of a call that has had its effects. */
const McpToolDefinition = z.looseObject({
  name: z.string().min(1),
  title: OptionalText,
  description: OptionalText,
  inputSchema: z.record(z.string(), z.unknown()).nullish(),
  execution: z.looseObject({ taskSupport: OptionalText }).nullish(),
});

export interface OmittedTool {
  name: string;
  reason: string;
}

type CallRemoteTool = (
  tool: RemoteTool,
  args: object,
  call: WorkTypes['tool_call'],
) => Promise<CallToolResult>;

const ajv = new Ajv2020();

/** Throws if the definition cannot be converted to a tool that providers accept. */
function createTool(
  server: string,
  definition: unknown,
  callTool: CallRemoteTool,
): Tool<z.infer<typeof ToolArguments>> {
  const { name, title, description, inputSchema, execution } = parse(
    McpToolDefinition,
    definition,
    'tool definition',
  );
  if (execution?.taskSupport === 'required')
    throw new Error('It requires MCP tasks, which are not supported.');
  if (![inputSchema?.type ?? 'object'].flat().includes('object')) {
    throw new Error(`inputSchema.type must be "object", and is ${JSON.stringify(inputSchema?.type)}.`);
  }
  const { schema, originalKeys } = toProviderSchema(inputSchema ?? {});
  if (!ajv.validateSchema(schema)) {
    throw new Error(`${ajv.errorsText(ajv.errors?.slice(0, 1), { dataVar: 'inputSchema' })}.`);
  }
  const remote: RemoteTool = { name, inputSchema: { ...inputSchema, type: 'object' } };

  return {
    name: toQualifiedToolName(server, name),
    description: truncate(description || title || name, MAX_DESCRIPTION_LENGTH),
    input: ToolArguments,
    inputSchema: schema,
    unsandboxed: true,
    // `readOnlyHint` comes from the server and is not trusted, so every call requires approval.
    approval: (args) => JSON.stringify(restoreKeys(args, originalKeys)),
    async run(args, call) {
      const result = await callTool(remote, restoreKeys(args, originalKeys), call);
      const text = truncateWithNote(formatResult(result), call.host.resultLimit - TRUNCATION_NOTICE_LENGTH);
      if (result.isError) throw new Error(text);
      return text;
    },
  };
}

/** Converts a server's unvalidated listing. A tool that cannot be used is omitted, and affects no other. */
export function toTools(
  server: string,
  listing: { name?: unknown }[],
  callTool: CallRemoteTool,
): { tools: Tool[]; omitted: OmittedTool[] } {
  const tools = new Map<string, Tool>();
  const omitted: OmittedTool[] = [];
  for (const [index, listed] of listing.entries()) {
    try {
      const tool = createTool(server, listed, callTool);
      if (tools.has(tool.name)) throw new Error('An earlier tool has the same name.');
      tools.set(tool.name, tool);
    } catch (error) {
      const name = typeof listed.name === 'string' ? toHeadline(listed.name) : `tools[${index}]`;
      omitted.push({ name, reason: truncate(getErrorMessage(error), 500) });
    }
  }
  return { tools: [...tools.values()], omitted };
}
