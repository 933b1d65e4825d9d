import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import type { ExitClass, Outcome } from '../../../machines/types.ts';
import { truncate } from '../../lib/text.ts';
import type { AgentBase } from './types.ts';

const CRASH_EXIT_CLASSES = new Set<ExitClass>(['spawn_failure', 'process_crash', 'session_vanished']);

/** `recovery` describes the runtime's response to the crash. */
export function logCrash(agent: AgentBase, exitClass: ExitClass, reason: string, recovery: string): void {
  const { progress } = agent.record;
  agent.log('agent_crashed', {
    exitClass,
    reason: truncate(reason, PREVIEW_LENGTH.text),
    exitCode: progress.crash?.exitCode ?? null,
    signal: progress.crash?.signal ?? null,
    stderrPath: progress.crash?.stderrPath ?? progress.worker?.stderrPath ?? null,
    stderrTail: progress.crash?.stderrTail ?? null,
    lastTool: progress.lastTool ?? null,
    recovery,
  });
  progress.crash = undefined;
}

/** Logs the last event of an agent. `exitClass` selects one of four event types. */
export function logExit(agent: AgentBase, { state, exitClass, text }: Outcome): void {
  const hour = agent.runtime.hourlyTotals.getCurrentTotals();
  hour.runs++;
  if (state === 'failed') hour.failures++;

  if (CRASH_EXIT_CLASSES.has(exitClass))
    return logCrash(agent, exitClass, text, 'The run was ended, with everything below it.');
  const payload = {
    exitClass,
    reason: state === 'succeeded' ? 'The run answered.' : truncate(text, PREVIEW_LENGTH.text),
  };
  if (exitClass === 'user_killed') agent.log('agent_killed', payload);
  else if (exitClass === 'wall_clock_timeout' || exitClass === 'stall_timeout')
    agent.log('agent_timeout', payload);
  else agent.log('agent_exited', payload);
}
