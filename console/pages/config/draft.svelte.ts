import type { ConfigView, ConfigValidation } from '../../../runtime/extensions/config-editor/editor.ts';
import { api, ApiError } from '../../data/api.ts';
import { me } from '../../data/me.svelte.ts';
import { merge } from './merge.ts';

/** The editor's text and the file that it is based on. A singleton, so it survives navigation. */
class ConfigDraft {
  file = $state.raw<ConfigView>();
  text = $state('');
  /** Set if the file changed during an edit: the number of conflicting hunks. */
  conflictCount = $state<number>();
  #textValidation = $state.raw<ConfigValidation>();

  readonly isDirty = $derived(this.file !== undefined && this.text !== this.file.text);
  readonly validation = $derived(this.isDirty ? this.#textValidation : this.file);

  constructor() {
    addEventListener('beforeunload', (event) => this.isDirty && event.preventDefault());
  }

  /** Refetches the file. If it has changed, merges the unsaved edits into it. */
  async refresh(): Promise<ConfigView> {
    const baseFile = this.file;
    const file = await api.call('GET /api/config');
    // A save or another refresh finished first.
    if (this.file !== baseFile) return file;
    if (!baseFile || !this.isDirty) this.text = file.text;
    else if (baseFile.text !== file.text)
      ({ text: this.text, conflictCount: this.conflictCount } = merge(baseFile.text, this.text, file.text));
    return (this.file = file);
  }

  async validate(): Promise<ConfigValidation> {
    const { text } = this;
    const validation = await api.call('POST /api/config/check', { body: { text } });
    if (text === this.text) this.#textValidation = validation;
    return validation;
  }

  /** Returns false if `version` is stale (HTTP 409). */
  async save({ text, version }: { text: string; version: string }): Promise<boolean> {
    try {
      this.file = await api.call('PUT /api/config', { body: { text, version } });
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 409)) throw error;
      await this.refresh();
      return false;
    }
    this.conflictCount = undefined;
    await me.load();
    return true;
  }

  async reload(): Promise<void> {
    await api
      .call('POST /api/config/reload', { query: { version: this.file?.version } })
      .finally(() => Promise.all([this.refresh(), me.load()]));
  }

  discard(): void {
    this.text = this.file?.text ?? '';
    this.conflictCount = this.#textValidation = undefined;
  }
}

export const draft = new ConfigDraft();
