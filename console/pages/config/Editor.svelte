<script lang="ts">
  import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
  import { lintGutter, setDiagnostics } from '@codemirror/lint';
  import { searchKeymap } from '@codemirror/search';
  import { EditorView, keymap, placeholder } from '@codemirror/view';
  import { untrack } from 'svelte';
  import type { ConfigProblem } from '../../../runtime/config/config-error.ts';
  import { tomlExtensions } from './editor-theme.ts';

  let { text = $bindable(), problems }: { text: string; problems: ConfigProblem[] } = $props();
  let view = $state.raw<EditorView>();

  function mountEditor(parent: HTMLElement) {
    const extensions = [
      tomlExtensions,
      history(),
      lintGutter(),
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
      placeholder('[agents.main]\nmodel = "provider/model"\nprompt = "…"'),
      EditorView.contentAttributes.of({ 'aria-label': 'Config file', tabindex: '0' }),
      EditorView.updateListener.of(({ docChanged, state }) => docChanged && (text = state.doc.toString())),
    ];
    const createdView = (view = new EditorView({ parent, doc: untrack(() => text), extensions }));
    return () => createdView.destroy();
  }

  const getLine = ({ state: { doc } }: EditorView, line: number) => doc.line(Math.min(line, doc.lines));

  export function goToLine(line: number): void {
    view?.dispatch({ selection: { anchor: getLine(view, line).to }, scrollIntoView: true });
    view?.focus();
  }

  $effect(() => {
    if (view && text !== view.state.doc.toString())
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: text } });
  });

  $effect(() => {
    const currentView = view;
    if (!currentView) return;
    const diagnostics = problems.flatMap(({ line, message }) => {
      if (line === null) return [];
      const { from, to } = getLine(currentView, line);
      return { from, to, message, severity: 'error' as const };
    });
    currentView.dispatch(setDiagnostics(currentView.state, diagnostics));
  });
</script>

<div {@attach mountEditor}></div>

<style>
  div {
    height: 100%;
  }
</style>
