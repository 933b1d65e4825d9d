import type { AgentWork } from '../../work/agent/agent.ts';
import type { AgentProgress } from '../../work/agent/record.ts';
import type { ToolCall } from '../../models/types.ts';

/** The program's session, which persists across processes, turns and daemon restarts. */
export interface AcpSession {
  id: string;
  /** The id of the last message of the thread that the session is known to contain. */
  heard: number;
  /** The last reported running total. */
  usd: number;
}

export interface AcpProgress extends AgentProgress {
  session?: AcpSession | undefined;
  /** True if the last prompt completed. */
  answered?: boolean;
  /** The notice to send if the last prompt did not complete. Committed before that prompt is sent. */
  cutOff?: string | undefined;
  /** Reported calls with no result yet. Stored so that each gets a result even after a crash. */
  openCalls?: ToolCall[] | undefined;
  /** True once the start of the program has been approved. */
  mayStart?: boolean;
}

/** The part of `AcpAgentWork` that its collaborators use. */
export interface AcpAgent extends AgentWork {
  readonly progress: AcpProgress;
}
