import Ban from '@lucide/svelte/icons/ban';
import CircleCheck from '@lucide/svelte/icons/circle-check';
import CircleDashed from '@lucide/svelte/icons/circle-dashed';
import CircleDot from '@lucide/svelte/icons/circle-dot';
import CirclePause from '@lucide/svelte/icons/circle-pause';
import CircleStop from '@lucide/svelte/icons/circle-stop';
import CircleX from '@lucide/svelte/icons/circle-x';
import Info from '@lucide/svelte/icons/info';

/** Each tone has a color token of the same name and an icon, so color is never the only indicator. */
export const TONE_ICONS = {
  queued: CircleDashed,
  running: CircleDot,
  parked: CirclePause,
  stopping: CircleStop,
  succeeded: CircleCheck,
  failed: CircleX,
  cancelled: Ban,
  accent: Info,
};

export type Tone = keyof typeof TONE_ICONS;

/** The tone and label of a state. Can be spread into the props of a `Badge`. */
export interface StateBadge {
  tone: Tone;
  label: string;
}
