import { AgentConfig } from '../../../config/schema.ts';
import type { Settings } from '../../../config/settings.ts';
import { createPlaybookModel } from '../../../models/catalog.ts';
import type { PlaybookStep } from '../../../models/config.ts';

const STEP_DELAY_SECONDS = 1;

const createToolStep = (say: string, tool: string, args: Record<string, string>): PlaybookStep => ({
  wait_seconds: STEP_DELAY_SECONDS,
  say,
  calls: [{ tool, args }],
});

/** Each checkbox of the example reads "Add `FILE`". Creates the first unchecked file and checks its box. */
const COMPLETE_NEXT_CHECKBOX = `status=$(ls .troupe/*/STATUS.md tasks/"$(basename "$(dirname "$PWD")")"/STATUS.md 2>/dev/null | head -1)
file=$(grep -m1 '^- \\[ \\]' "$status" | cut -d'\`' -f2)
echo "Written by the example plan." > "$file"
awk '!done && sub(/^- \\[ \\]/, "- [x]") { done = 1 } 1' "$status" > "$status.new" && mv "$status.new" "$status"
echo "Added $file"`;

const STEPS: Record<string, PlaybookStep[]> = {
  'example-worker': [
    createToolStep('Starting on the first box.', 'shell', { command: COMPLETE_NEXT_CHECKBOX }),
    createToolStep('Telling the supervisor.', 'notify_supervisor', { message: 'Halfway: {{result}}' }),
    createToolStep('Now the second box.', 'shell', { command: COMPLETE_NEXT_CHECKBOX }),
    { wait_seconds: STEP_DELAY_SECONDS, say: 'My part is done.' },
  ],
  'example-reviewer': [
    createToolStep('Looking at what has changed.', 'shell', { command: 'git status --short' }),
    {
      say: 'Verdict: APPROVE\n\nThis is a playbook, which approves whatever it finds. It found:\n{{result}}',
    },
  ],
  'example-supervisor': [{ say: 'Noted: {{last}}' }],
};

const agents = Object.keys(STEPS).map(
  (name) =>
    [name, AgentConfig.parse({ model: `playbook/${name}`, approval: 'auto', tools: ['shell'] })] as const,
);
const models = new Map(
  Object.entries(STEPS).map(([name, steps]) => [
    `playbook/${name}`,
    createPlaybookModel(`playbook/${name}`, { steps, context_window: 32_000 }),
  ]),
);

/** Adds the example's agents to `settings`, so that it runs with any config. Their commands are fixed. */
export const withExampleAgents = (settings: Settings): Settings => ({
  ...settings,
  agents: new Map([...settings.agents, ...agents]),
  catalog: { resolve: (ref) => models.get(ref) ?? settings.catalog.resolve(ref) },
});
