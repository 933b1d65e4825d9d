import { onTestFinished } from 'vitest';
import { memoryExtension } from '../../../runtime/extensions/memory/index.ts';
import { startToolJob } from '../../../runtime/operations/commands/jobs.ts';
import { OPERATOR } from '../../../runtime/tree/caller.ts';
import { Runtime } from '../../../runtime/runtime.ts';
import { createTempDirectory } from '../../support/daemon.ts';

export const createClientCaller = (owner) => ({ role: 'client', owner });

/** Opens an in-process runtime. `runTool` calls a tool as `caller`, and returns an error as `{ error }`. */
export async function openRuntime() {
  const runtime = await Runtime.open({ dataDir: `${createTempDirectory()}/data` });
  onTestFinished(() => runtime.close());
  await runtime.start();

  async function runTool(tool, args, caller = OPERATOR) {
    const job = startToolJob(runtime, caller, { tool, args }, { kind: 'mcp_tool_call', label: tool });
    await job.waitForEnd();
    const { text } = job.record.outcome;
    return job.record.progress.isError ? { error: text } : JSON.parse(text);
  }

  return { runtime, runTool, memory: runtime.extensions.getService(memoryExtension) };
}

/** Calls a tool over HTTP, and returns its parsed result. */
export async function callJsonTool(daemon, name, args, options = {}) {
  const { status, body } = await daemon.post('/mcp/v1/tools/call', { name, arguments: args }, options);
  if (status !== 200) return { error: body.error };
  return body.is_error ? { error: body.content[0].text } : JSON.parse(body.content[0].text);
}
