import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { PlaybookConfig, PlaybookStep } from '../models/config.ts';
import { AgentConfig } from './schema.ts';

const SECONDS_PER_STEP = 9;

/** The task and commands of each sub-agent. The commands are constant: no message text is interpolated. */
const SURVEYS: Record<string, { task: string; commands: string[] }> = {
  'example-system': {
    task: 'Describe this machine',
    commands: ['uname -sm', 'getconf _NPROCESSORS_ONLN', 'id -un', 'uname -r'],
  },
  'example-disk': { task: 'Survey the workspace', commands: ['pwd', 'df -h .', 'ls | wc -l', 'ls -ld .'] },
  'example-clock': { task: 'Watch the clock', commands: ['date', 'date -u', 'date +%Z', 'date +%s'] },
};

const createSurveySteps = (commands: string[]): PlaybookStep[] => [
  ...commands.map((command, index) => ({
    say: `Step ${index + 1} of ${commands.length}. My latest instruction: {{last}}`,
    calls: [{ tool: 'shell', args: { command: `${command}; sleep ${SECONDS_PER_STEP}` } }],
  })),
  { say: 'Finished. My latest instruction: {{last}}\nMy last command printed: {{result}}' },
];

const tasks = Object.entries(SURVEYS).map(([agent, { task }]) => ({ task, agent }));

const leadSteps: PlaybookStep[] = [
  {
    say: `Starting ${tasks.length} sub-agents. Watch them, steer them or kill them while they work.`,
    calls: [{ tool: 'sessions_spawn', args: { action: 'spawn_batch', tasks } }],
  },
  { calls: [{ tool: 'sessions_spawn', args: { action: 'join', batch_id: '{{result.batch_id}}' } }] },
  {
    say:
      `Sub-agents that finished, out of ${tasks.length}: {{result.completed.length}}.\n\n` +
      'No language model is in use: this is the bundled example, whose choices are scripted, though its agents ' +
      'and commands are real. To use a model, restart Troupe with ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY set, or ' +
      'name a provider and an agent in troupe.toml (see docs/models.md).',
  },
];

/** The build of `examples/app.ts`. */
export const EXAMPLE_APP_FILE = join(import.meta.dirname, '../../examples/app.js');

/** The app to serve when none is given: the examples, unless `configFile` exists. */
export const findExampleApp = (configFile: string): string | undefined =>
  existsSync(configFile) ? undefined : EXAMPLE_APP_FILE;

export const EXAMPLE_AGENT = 'example';

export const examplePlaybooks: Record<string, PlaybookConfig> = {
  [EXAMPLE_AGENT]: { steps: leadSteps },
  ...Object.fromEntries(
    Object.entries(SURVEYS).map(([name, { commands }]) => [name, { steps: createSurveySteps(commands) }]),
  ),
};

export const exampleAgents: Record<string, AgentConfig> = Object.fromEntries(
  Object.keys(examplePlaybooks).map((name) => [
    name,
    AgentConfig.parse({
      model: `playbook/${name}`,
      approval: 'auto',
      tools: name === EXAMPLE_AGENT ? ['sessions_spawn', 'shell'] : ['shell'],
    }),
  ]),
);
