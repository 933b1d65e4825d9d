import type { z } from 'zod';
import { parseAsDeclared } from './lib/parse.ts';
import type { AppToolRunner } from './models/executors/executor.ts';
import type { Tool } from './work/types.ts';

export interface ToolContext {
  /** Aborts on a kill or a steer. The call is not reported as killed until `run` has settled. */
  signal: AbortSignal;
  workspace: string;
  /** The `w` number of the calling agent or job. */
  caller: string;
  /** The `user` of the request that started the run. */
  user: string | undefined;
  /** The `metadata` of that request, or an empty object. */
  metadata: Record<string, unknown>;
}

/** A tool that the library's user supplies. */
export interface ToolDefinition<Args = unknown> {
  readonly name: string;
  readonly description: string;
  readonly input: z.ZodType<Args>;
  /** It is safe to run again after a crash. Any other tool runs at most once. */
  readonly repeatable?: boolean;
  /** An agent has it only if its `tools` list it. */
  readonly optIn?: boolean;
  /** Returns the subject of the approval request, for an agent whose `approval` is `ask`. */
  approval?(args: Args): string;
  /** A returned object is sent to the model as JSON. A thrown error becomes an error result. */
  run(args: Args, context: ToolContext): string | object | Promise<string | object>;
}

/** Adapts `definition`, so that its `run` receives a `ToolContext` instead of the work item. */
export const toInternalTool = (definition: ToolDefinition): Tool => ({
  ...definition,
  isUserDefined: true,
  async run(args, { signal, host, root, record }) {
    const { user, metadata = {} } = root.record;
    const context = { caller: `w${host.id}`, user, metadata: structuredClone(metadata) };
    if (host.getLineage().find((work) => work.is('agent'))?.record.spec.mode === 'remote') {
      // The node parses the arguments again, since a schema's output need not be JSON.
      const request = {
        tool: definition.name,
        args: record.spec.args,
        context,
      };
      const result = await (await host.executor()).runAppTool?.(request, signal);
      if (typeof result === 'string') return result;
    }
    return (await definition.run(args, { ...context, signal, workspace: host.workspace })) ?? '';
  },
});

/** The node's side of `toInternalTool`. */
export const createAppToolRunner =
  (tools: readonly ToolDefinition[]): AppToolRunner =>
  async ({ tool: name, args, context }, workspace, signal) => {
    const tool = tools.find((candidate) => candidate.name === name);
    if (!tool) return null;
    const parsedArgs = parseAsDeclared(tool.input, args, `arguments for ${name}`);
    const result = (await tool.run(parsedArgs, { user: undefined, ...context, signal, workspace })) ?? '';
    return typeof result === 'string' ? result : JSON.stringify(result);
  };
