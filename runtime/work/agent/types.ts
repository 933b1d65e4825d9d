import type { AgentEvent, LoopState } from '../../../machines/agent.ts';
import type { MessagePreview } from '../../../machines/events.ts';
import type { TranscriptEntry } from '../../tree/tables/messages.ts';
import type { Work } from '../../tree/work.ts';
import type { WorkContext } from '../types.ts';
import type { AgentProfile } from './profile.ts';
import type { AgentProgress, AgentSpec } from './record.ts';
import type { Transcript } from './transcript.ts';

/** The part of `AgentWork` that all its collaborators use. A collaborator that needs more extends it. */
export interface AgentBase extends Work<AgentSpec, AgentProgress, AgentEvent, WorkContext> {
  readonly profile: AgentProfile;
  readonly transcript: Transcript;
  readonly loop: LoopState;
  appendMessage(entry: TranscriptEntry): MessagePreview;
}
