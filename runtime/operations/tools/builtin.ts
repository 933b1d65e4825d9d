import type { Tool } from '../../work/types.ts';
import type { OperationContext } from '../context.ts';
import { askUser } from './ask-user.ts';
import { createFileTool } from './file-call.ts';
import { createOperatorTools } from './query-tools.ts';
import { createSearchTool } from './search-call.ts';
import { sessionsSend, sessionsSpawn } from './sessions.ts';
import { shell } from './shell.ts';

/** The config is validated against the tools' names before the context exists, so it is passed lazily. */
export const createBuiltinTools = (getContext: () => OperationContext): Tool[] => [
  shell,
  createFileTool('read_file'),
  createFileTool('write_file'),
  createFileTool('edit_file'),
  createSearchTool('list_files'),
  createSearchTool('search_files'),
  sessionsSpawn,
  sessionsSend,
  askUser,
  ...createOperatorTools(getContext),
];
