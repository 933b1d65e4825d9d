import type { EventPayloads, EventType } from '../../../machines/events.ts';
import type { LoggedEvent } from '../../../runtime/operations/queries/events.ts';
import type { Tone } from '../../ui/tones.ts';

/** The summary of an event, shown in conversations and on the diagnostics page. */
export interface EventNote {
  title: string;
  tone?: Tone;
  text?: string;
  facts?: Record<string, string | number | null | undefined>;
  /** Preformatted text, such as the output of a process. */
  output?: string | null;
}

export type Notes = { [Type in EventType]?: (payload: EventPayloads[Type], event: LoggedEvent) => EventNote };
