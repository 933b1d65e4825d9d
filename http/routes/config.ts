import { z } from 'zod';
import { configEditorExtension } from '../../runtime/extensions/config-editor/index.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { ConfigView, ConfigValidation } from '../../runtime/extensions/config-editor/editor.ts';
import { WellFormedText } from '../../runtime/extensions/config-editor/config-file.ts';
import { ExpectedVersion } from '../../runtime/lib/versions.ts';
import { defineRoute } from '../route.ts';

const getEditor = ({ extensions }: Runtime) => extensions.getService(configEditorExtension);

// The config is a separate file, so saving it does not depend on the database.
export const configRoutes = {
  'GET /api/config': defineRoute({
    summary: 'The config file as it is on disk, and whether it is valid and applied',
    access: 'operate',
    reply: ConfigView,
    handle: ({ runtime }) => getEditor(runtime).getView(),
  }),

  'POST /api/config/check': defineRoute({
    summary: 'What is wrong with a config, line by line. Nothing is saved',
    access: 'operate',
    worksOnFullDisk: true,
    body: z.object({ text: WellFormedText }),
    reply: ConfigValidation,
    handle: ({ runtime, body }) => getEditor(runtime).check(body.text),
  }),

  'PUT /api/config': defineRoute({
    summary: 'Replace the config file, and apply it to new jobs',
    access: 'operate',
    worksOnFullDisk: true,
    body: z.object({ text: WellFormedText, version: z.string().describe('Of the file that was edited.') }),
    reply: ConfigView,
    handle: ({ runtime, body }) => getEditor(runtime).save(body.text, body.version),
  }),

  'POST /api/config/reload': defineRoute({
    summary: 'Apply the config file as it is on disk to new jobs',
    access: 'operate',
    worksOnFullDisk: true,
    query: z.object({ version: ExpectedVersion }),
    reply: ConfigView,
    handle: ({ runtime, query }) => getEditor(runtime).reload(query.version),
  }),
};
