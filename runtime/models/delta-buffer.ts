import type { ModelCallOptions, DeltaKind } from './types.ts';

/** Coalesces the deltas of one event loop iteration, because each `onDelta` call may send an IPC message. */
export class DeltaBuffer {
  #pending: { kind: DeltaKind; text: string } | undefined;
  #immediate: NodeJS.Immediate | undefined;

  constructor(private readonly onDelta: ModelCallOptions['onDelta']) {}

  add(kind: DeltaKind, text: string): void {
    if (this.#pending?.kind !== kind) this.flush();
    (this.#pending ??= { kind, text: '' }).text += text;
    this.#immediate ??= setImmediate(() => this.flush());
  }

  flush(): void {
    const pending = this.#pending;
    clearImmediate(this.#immediate);
    this.#pending = this.#immediate = undefined;
    if (pending) this.onDelta(pending.kind, pending.text);
  }
}
