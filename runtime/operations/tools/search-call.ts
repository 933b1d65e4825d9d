import { searchTools } from '../../os/files/search.ts';
import { createReadFilter } from '../../work/permissions.ts';
import type { Tool } from '../../work/types.ts';
import { createFileRequest } from './file-call.ts';

/** The results are filtered where the files are, so a file that is left out never affects a page or a limit. */
export const createSearchTool = (name: keyof typeof searchTools): Tool => ({
  name,
  ...searchTools[name],
  repeatable: true,
  async run(args, call) {
    const readFilter = createReadFilter(call.principal);
    const isSandboxed = call.host.permissions.sandbox !== false;
    const executor = await call.host.executor();
    await executor.waitUntilReady?.(call.signal);
    const result = await executor.runFileTool(
      { ...createFileRequest(call, name, args), readFilter, isSandboxed },
      call.signal,
    );
    return (result as { text: string }).text;
  },
});
