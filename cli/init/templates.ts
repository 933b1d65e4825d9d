import { VENDORS } from '../../runtime/models/catalog.ts';
import type { DetectedModel } from './detect-model.ts';

/** A JSON string is a valid TOML and JavaScript string. */
const quote = (text: string) => JSON.stringify(text);
const PLACEHOLDER_MODEL = 'playbook/echo';

function renderProvider({ name, baseUrl, model }: NonNullable<DetectedModel['server']>): string {
  return `
[providers.${name}]
kind = "openai-compatible"
base_url = ${quote(baseUrl)}

# The context size that the server runs this model with. Troupe compacts a conversation before it is full.
# [providers.${name}.models.${quote(model)}]
# context_window = 32768
`;
}

export function renderConfig(
  model: DetectedModel | undefined,
  hasSandbox: boolean,
  appFile?: string,
): string {
  const modelComment = model
    ? `Found through ${quote(model.source)}.`
    : `No API key or local server was found, so this model only repeats its input. With ANTHROPIC_API_KEY set,\n# use "anthropic/${VENDORS.anthropic.model}". docs/models.md lists the other providers.`;
  const approval = hasSandbox
    ? '# Commands run at once in a sandbox with no network, and ask only to leave it.\napproval = "sandbox"'
    : '# The sandbox does not work here ("troupe doctor" says why), so commands ask for approval.\napproval = "ask"';
  return `# Troupe's config: see docs/configuration.md. "troupe config reload" applies a change to a running daemon.
${appFile ? `\n# Agents, tools and workflows in code.\napp = ${quote(appFile)}\n` : ''}
[agents.main]
# ${modelComment}
model = ${quote(model?.ref ?? PLACEHOLDER_MODEL)}
${approval}
# Where it works when "troupe run" has no -C.
# workspace = "~/src/project"
# Runs once in each new worktree of "troupe run --worktree".
# worktree_setup = "npm ci"

# Deny wins, then ask, then allow.
[agents.main.permissions]
# allow = ["shell(npm test *)"]
# deny = ["read_file(secrets/**)"]

[limits]
# In US dollars: the most that one job and its sub-agents may spend, and all jobs in a day.
# budget_usd = 20
# daily_budget_usd = 200
${model?.server ? renderProvider(model.server) : ''}`;
}

/** It imports only a type, so it also loads in a directory where the package is not installed. */
export const renderApp = (model: DetectedModel | undefined): string => `import type { App } from 'troupe';

// docs/apps.md describes this file. "troupe serve --watch" restarts the daemon when it changes.
export default {
  agents: {
    reviewer: {
      model: ${quote(model?.ref ?? PLACEHOLDER_MODEL)},
      description: 'Reviews code for bugs. It changes nothing.',
      prompt: 'Review the code that you are given. Report each bug with its file and line.',
      tools: ['read_file', 'list_files', 'search_files'],
    },
  },
  tools: [],
  workflows: {},
} satisfies App;
`;
