import { join, normalize } from 'node:path';
import { isAgent, getThreadId } from '../../work/agent/record.ts';
import type { FileRequest, FileResult } from '../../os/files/types.ts';
import { listAppCode } from '../../os/files/app-code.ts';
import { isGitConfig } from '../../os/files/sensitive-paths.ts';
import { checkPermission } from '../../work/permissions.ts';
import type { FileAccess } from '../../work/rule-matching.ts';
import { REDACTED } from '../../lib/redaction.ts';
import { getErrorMessage } from '../../lib/refusal.ts';
import { getFileRead, putFileRead } from '../../tree/tables/file-reads.ts';
import type { ToolCallWork } from '../../work/tool-call.ts';
import { fileTools } from '../../os/files/files.ts';
import { getWorkspaceOwner } from '../../work/owner-workspace.ts';
import { readSavedOutput } from '../../work/saved-output.ts';
import type { Tool } from '../../work/types.ts';

/* The daemon side of a file tool: the permission check, and each conversation's known file versions. */

type FileToolName = keyof typeof fileTools;
type FileArgs = { path: string; content?: string };

const MAX_RESOLUTIONS = 5;
const URL_CREDENTIALS = /(?<=https?:\/\/)[^\s/@]+(?=@)/g;

export const createFileRequest = (
  { host, runtime }: ToolCallWork,
  tool: FileRequest['tool'],
  args: unknown,
): FileRequest => ({
  tool,
  args,
  workspace: host.workspace,
  hidden: runtime.hiddenPaths,
  owner: getWorkspaceOwner(host),
});

const redactGitConfig = (path: string, text: string) =>
  isGitConfig(path) ? text.replace(URL_CREDENTIALS, REDACTED) : text;

/** Runs the tool on the host's executor, provided that `args.path` resolves to `checkedPaths` there. */
async function runOnExecutor(
  call: ToolCallWork,
  tool: FileToolName,
  args: FileArgs,
  checkedPaths: readonly string[],
) {
  const { host, runtime, signal } = call;
  const { workspace, record } = host;
  const path = join(workspace, checkedPaths[0] ?? '');
  // A direct call has no conversation, so its write is unconditional.
  const thread = isAgent(record) ? getThreadId(record) : undefined;
  const request: FileRequest = { ...createFileRequest(call, tool, args), checkedPaths };
  const isOperatorCall = host.is('job') && !record.caller;
  if (tool !== 'read_file' && !isOperatorCall && !call.record.progress.file?.isAppCode)
    request.appCode = listAppCode();
  if (thread !== undefined && tool !== 'read_file') {
    const read = getFileRead(runtime.store, thread, path);
    if (read?.isRedacted && args.content?.includes(REDACTED)) {
      throw new Error(
        `Cannot write ${args.path}: content would replace a secret in it with "${REDACTED}". Use edit_file.`,
      );
    }
    request.knownVersion = read?.version ?? null;
  }

  const executor = await host.executor();
  await executor.waitUntilReady?.(signal);
  const run = () => executor.runFileTool(request, signal);
  const source = { host, work: call, name: `${tool}: ${args.path}`, path: checkedPaths[0] ?? '' };
  const write = () => runtime.changeRecorder.record(source, run);
  // Workers and nodes can share a directory, so the daemon serializes the writes to each file.
  const running = tool === 'read_file' ? run() : navigator.locks.request(path, { signal }, write);
  const result: FileResult = await running.catch((error: unknown) => {
    // The error of a failed edit quotes the file.
    throw isGitConfig(path) ? new Error(redactGitConfig(path, getErrorMessage(error))) : error;
  });
  if (!('text' in result)) return result;
  const text = redactGitConfig(path, result.text);
  if (result.version !== undefined && thread !== undefined) {
    const isRedacted = result.isRedacted || runtime.redactor.redact(text) !== result.text;
    putFileRead(runtime.store, thread, path, { version: result.version, isRedacted }, result.isPartial);
  }
  return { ...result, text };
}

/** Most paths resolve to themselves, so a permitted path is tried optimistically, in one round trip. */
function guessPaths({ principal }: ToolCallWork, tool: FileToolName, file: FileAccess): readonly string[] {
  return checkPermission({ tool, file }, principal).decision === 'allow' ? file.paths : [];
}

/** The diff of a write that awaits approval. A failure is not reported, since it would reveal the content. */
async function previewWrite(
  call: ToolCallWork,
  tool: FileToolName,
  args: FileArgs,
  checkedPaths: readonly string[],
) {
  const executor = await call.host.executor();
  const request = { ...createFileRequest(call, tool, args), checkedPaths, isPreview: true };
  const result = await executor.runFileTool(request, call.signal).catch(() => undefined);
  return result && 'text' in result ? redactGitConfig(`/${checkedPaths[0]}`, result.text) : undefined;
}

export function createFileTool(name: FileToolName): Tool<FileArgs> {
  const access = name === 'read_file' ? 'read' : 'write';
  return {
    name,
    ...fileTools[name],
    repeatable: access === 'read',
    writesFiles: access === 'write',
    resolvesFile: true,
    async run(args, call) {
      const savedPage = access === 'read' && readSavedOutput(call.runtime.dataDir, args, call.signal);
      if (savedPage) return savedPage;
      let paths =
        call.record.progress.file?.paths ?? guessPaths(call, name, { access, paths: [normalize(args.path)] });
      for (let attempt = 0; attempt < MAX_RESOLUTIONS; attempt++) {
        const result = await runOnExecutor(call, name, args, paths);
        if ('text' in result) return result.text;
        paths = result.uncheckedPaths;
        await call.requirePermission(
          { access, paths, isAppCode: result.isAppCode },
          access === 'write' ? () => previewWrite(call, name, args, paths) : undefined,
        );
      }
      throw new Error(`Cannot ${access} ${args.path}: another process keeps changing its symlink target.`);
    },
  };
}
