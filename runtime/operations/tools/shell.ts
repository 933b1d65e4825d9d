import { z } from 'zod';
import { NonBlankText } from '../../lib/parse.ts';
import { createCommandScope } from '../../os/processes/access.ts';
import { canLeaveSandbox } from '../../work/permissions.ts';
import { ProcessWork } from '../../work/process.ts';
import { defineTool } from '../../work/tool.ts';

/** Within the range of `setTimeout`. */
const MAX_TIMEOUT_SECONDS = 2_000_000;
const LEAVE_SANDBOX_HINT =
  'It ran in a sandbox, which limits network and file access. If that is the cause, call shell again with unsandboxed set to true.';

export const shell = defineTool({
  name: 'shell',
  description:
    'Runs a Bash command and returns its stdout and stderr, with the exit code if it fails. Each call starts a new shell in the workspace, so cd and variables do not carry over. There is no terminal, stdin or editor. A command may wait for a person to approve it, so use the file tools, if you have them, to read, search and edit files.',
  input: z.object({
    command: NonBlankText.refine((command) => !command.includes('\0'), 'must not contain a NUL character'),
    background: z
      .boolean()
      .optional()
      .describe(
        'For a server or a long task: returns at once. You are sent the output if it ends while you work.',
      ),
    unsandboxed: z
      .boolean()
      .optional()
      .describe(
        'Asks a person to run it outside your sandbox. Set it only if the sandbox made the command fail.',
      ),
    timeout_seconds: z
      .number()
      .positive()
      .max(MAX_TIMEOUT_SECONDS)
      .optional()
      .describe('Kills the command and all that it started if it runs for longer. There is no default.'),
  }),
  approval: ({ command }) => command,
  runsInSandbox: true,
  getCommand: ({ command, unsandboxed }) => ({ script: command, leavesSandbox: unsandboxed }),

  async run({ command, background, unsandboxed, timeout_seconds: timeoutSeconds }, call) {
    const { host, runtime, settings, signal } = call;
    const access = unsandboxed ? { ...host.permissions, sandbox: false as const } : host.permissions;
    const scope = createCommandScope(access, host.workspace, runtime.hiddenPaths);
    if (scope.sandbox && canLeaveSandbox(host.permissions)) scope.sandbox.accessHint = LEAVE_SANDBOX_HINT;
    const executor = await host.executor();
    const source = { host, work: call, name: call.record.name, isBackground: background };
    return runtime.changeRecorder.record(source, async (keepOpen) => {
      signal.throwIfAborted();
      if (background) runtime.tree.assertCapacity(host, settings.config.limits);

      const keepsFullOutput = host.is('agent') && host.permissions.tools.has('read_file');
      // A background command belongs to the agent, so that interrupting this call leaves it running.
      const process = ProcessWork.create(
        background ? host : call,
        { command, timeoutSeconds, keepsFullOutput, ...scope },
        executor,
      );
      process.start();
      keepOpen(() => process.waitForEnd());
      if (background) return `Started in the background as w${process.id}.`;

      // A kill without cascade ends this call and leaves the command, so the call must not wait for it.
      const { state, text } = await process.waitForResult(signal);
      if (state !== 'succeeded') throw new Error(text);
      return text;
    });
  },
});
