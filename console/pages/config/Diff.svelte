<script lang="ts">
  import { unifiedMergeView } from '@codemirror/merge';
  import { EditorState } from '@codemirror/state';
  import { EditorView } from '@codemirror/view';
  import { baseExtensions } from './editor-theme.ts';

  let { before, after, label }: { before: string; after: string; label: string } = $props();

  function mountDiff(parent: HTMLElement) {
    const extensions = [
      baseExtensions,
      EditorState.readOnly.of(true),
      EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
      before === after
        ? []
        : unifiedMergeView({ original: before, mergeControls: false, collapseUnchanged: {} }),
    ];
    const view = new EditorView({ parent, doc: after, extensions });
    return () => view.destroy();
  }
</script>

<div {@attach mountDiff}></div>

<style>
  div {
    max-height: inherit;
    min-height: 0;
  }
</style>
