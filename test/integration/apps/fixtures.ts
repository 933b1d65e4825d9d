import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createTempDirectory } from '../../support/daemon.ts';

const CHECKOUT = join(import.meta.dirname, '../../..');

export const APP_SOURCE = `
import { defineApp } from 'troupe';
import { tools } from './lib/tools.ts';

const callTool = (tool: string, args = {}) => ({ steps: [{ calls: [{ tool, args }] }, { say: '{{result}}' }] });

export default defineApp({
  tools,
  playbooks: {
    inspector: callTool('inspect', { tags: 'a,b' }),
    waiter: callTool('wait_for_abort'),
    delegator: { steps: [{ calls: [{ tool: 'sessions_spawn', args: { agent: 'inspector', task: 'Go' } }] }, { say: 'Waiting.' }, { say: '{{last}}' }] },
    rememberer: callTool('memory_store', { content: 'Likes {{message}}' }),
    recaller: callTool('memory_search', { query: 'likes' }),
  },
  agents: Object.fromEntries(
    ['inspector', 'waiter', 'delegator', 'rememberer', 'recaller'].map((name) => [name, { model: 'playbook/' + name }]),
  ),
});`;

export const createToolsSource = (version = 1) => `
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { defineTool } from 'troupe';
import { z } from 'zod';

export const tools = [
  defineTool({
    name: 'inspect',
    description: 'Returns its context.',
    input: z.object({ tags: z.string().transform((tags: string) => new Set(tags.split(','))) }),
    run: ({ tags }, { user, metadata, workspace }) =>
      ({ version: ${version}, pid: process.pid, tagCount: tags.size, user, metadata, workspace, key: process.env.NODE_KEY }),
  }),
  defineTool({
    name: 'wait_for_abort',
    description: 'Waits.',
    input: z.object({}),
    async run(_args, { signal, workspace }) {
      writeFileSync(workspace + '/started', '');
      await once(signal, 'abort');
      writeFileSync(workspace + '/aborted', '');
      return 'aborted';
    },
  }),
];`;

/** Creates a project whose `app.ts` imports `lib/tools.ts`. */
export function createProject(directory = createTempDirectory()) {
  const writeFile = (path, text) => {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text);
    return join(directory, path);
  };
  mkdirSync(join(directory, 'node_modules'), { recursive: true });
  symlinkSync(CHECKOUT, join(directory, 'node_modules/troupe'));
  symlinkSync(join(CHECKOUT, 'node_modules/zod'), join(directory, 'node_modules/zod'));
  writeFile('package.json', '{"type": "module"}');
  writeFile('lib/tools.ts', createToolsSource());
  return { directory, writeFile, appFile: writeFile('app.ts', APP_SOURCE) };
}

/** Runs the default agent of the project's app, and returns the context that its tool received. */
export async function inspectToolContext(daemon, fields = {}) {
  const { run_id } = await daemon.startRun('Go', { agent: 'inspector', ...fields });
  return JSON.parse((await daemon.waitForEnd(run_id)).result);
}
