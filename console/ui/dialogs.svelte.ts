import type { Component } from 'svelte';
import Confirm from './Confirm.svelte';

interface Closable {
  onclose: () => void;
}

/** The open dialog. `App` renders it, so it outlives the component that opened it. */
class DialogStore {
  current = $state.raw<{ component: Component<Closable>; props: object }>();
}

export const dialogs = new DialogStore();

/** Opens a component that renders a `Dialog`, and passes it `onclose`. */
export function openDialog<Props extends Closable>(
  component: Component<Props>,
  props: Omit<Props, 'onclose'>,
): void {
  dialogs.current = { component: component as unknown as Component<Closable>, props };
}

/** Opens a confirmation dialog for a destructive action. `text` describes what the action affects. */
export function confirm(props: {
  title: string;
  text: string;
  submit: string;
  onsubmit: () => unknown;
}): void {
  openDialog(Confirm, props);
}
