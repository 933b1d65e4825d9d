import { HighlightStyle, StreamLanguage, syntaxHighlighting } from '@codemirror/language';
import { toml } from '@codemirror/legacy-modes/mode/toml';
import { EditorView, lineNumbers } from '@codemirror/view';
import { tags } from '@lezer/highlight';

const mixColor = (tone: string, percent: number) =>
  `color-mix(in srgb, var(--${tone}) ${percent}%, transparent)`;

// Every color is a CSS variable, so one theme covers light and dark mode.
const theme = EditorView.theme({
  '&': { height: '100%', maxHeight: 'inherit', color: 'var(--text)', fontSize: 'var(--small)' },
  '&.cm-focused': { outline: 'none' },
  '.cm-scroller': { fontFamily: 'var(--mono)', lineHeight: '1.65' },
  '.cm-content': { caretColor: 'var(--text)', padding: '8px 0' },
  '.cm-line': { padding: '0 10px' },
  '.cm-gutters': { border: 'none', background: 'var(--sunken)', color: 'var(--muted)' },
  '.cm-lineNumbers .cm-gutterElement': { minWidth: '36px', padding: '0 6px' },
  '.cm-tooltip, .cm-panels': {
    borderColor: 'var(--line-strong)',
    background: 'var(--raised)',
    color: 'inherit',
  },
  '.cm-button, .cm-textfield': {
    border: '1px solid var(--line-strong)',
    borderRadius: 'var(--radius)',
    background: 'var(--raised)',
    fontSize: 'inherit',
  },
  '.cm-searchMatch': { background: mixColor('parked', 25) },
  '&.cm-merge-b .cm-changedLine': { background: mixColor('succeeded', 10) },
  '&.cm-merge-b .cm-changedText': { background: mixColor('succeeded', 22) },
  '.cm-deletedChunk': { padding: '0 10px', background: mixColor('failed', 10) },
  '&.cm-merge-b .cm-deletedText': { background: mixColor('failed', 22) },
  '.cm-collapsedLines:before, .cm-collapsedLines:after': { content: 'none' },
  '.cm-collapsedLines': { background: 'var(--sunken)', color: 'var(--muted)' },
});

export const baseExtensions = [theme, lineNumbers(), EditorView.lineWrapping];

export const tomlExtensions = [
  baseExtensions,
  StreamLanguage.define(toml),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.comment, color: 'var(--muted)' },
      { tag: tags.atom, color: 'var(--accent)' },
      { tag: tags.string, color: 'var(--succeeded)' },
      { tag: tags.number, color: 'var(--parked)' },
    ]),
  ),
];
