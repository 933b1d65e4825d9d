import { defineExtension } from '../../operations/extension.ts';
import { isAgent } from '../../work/agent/record.ts';
import { configEditorExtension } from '../config-editor/index.ts';
import { type ComparisonRecord, ComparisonWork } from './comparison.ts';
import { DRAFT_ROLE, finishDraft } from './drafts.ts';
import { Evolution } from './evolution.ts';

/** Drafts, compares and promotes prompt versions. Every action is started by an operator. */
export const evolutionExtension = defineExtension({
  name: 'evolution',
  requires: { editor: configEditorExtension },
  start(context, { editor }) {
    const evolution = new Evolution(context, editor);
    context.tree.endListeners.add(({ record }, outcome) => {
      if (record.attribution?.role === DRAFT_ROLE && isAgent(record)) finishDraft(evolution, record, outcome);
    });
    return evolution;
  },
  workKinds: ({ runtime, cases }) => ({
    comparison: (record) => new ComparisonWork(runtime, record as ComparisonRecord, cases),
  }),
});
