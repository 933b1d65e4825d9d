import { defineExtension } from '../../operations/extension.ts';
import { ConfigEditor } from './editor.ts';

export const configEditorExtension = defineExtension({
  name: 'config-editor',
  start: (context) => new ConfigEditor(context),
  status: async (editor) => ({ problems: await editor.findProblems() }),
});
