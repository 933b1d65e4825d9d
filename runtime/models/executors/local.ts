import { callModel } from '../call.ts';
import { startCommand } from '../../os/processes/command.ts';
import { runFileTool } from '../../os/files/files.ts';
import type { Executor } from './executor.ts';

/** Runs effects in the current process. */
export const localExecutor: Executor = { callModel, runFileTool, startCommand, close: async () => {} };
