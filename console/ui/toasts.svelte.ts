import type { Tone } from './tones.ts';

interface Toast {
  id: number;
  text: string;
  tone: Tone;
}

const MAX_TOASTS = 4;
const TOAST_DURATION_MS = 6000;

export const toasts = $state<Toast[]>([]);
let lastId = 0;

export function dismissToast(id: number): void {
  const index = toasts.findIndex((toast) => toast.id === id);
  if (index >= 0) toasts.splice(index, 1);
}

/** Shows a notification. With the tone `'failed'`, it stays until the user dismisses it. */
export function toast(text: string, tone: Tone = 'succeeded'): void {
  const id = ++lastId;
  if (toasts.push({ id, text, tone }) > MAX_TOASTS) toasts.shift();
  if (tone !== 'failed') setTimeout(dismissToast, TOAST_DURATION_MS, id);
}
