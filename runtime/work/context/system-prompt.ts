import { arch, platform } from 'node:os';
import { toHeadline } from '../../lib/text.ts';
import { resolveSymlinks } from '../../os/files/workspace.ts';
import { findGitRoot } from '../../os/git/root.ts';
import {
  deletePromptContext,
  getPromptContext,
  type PromptContext,
  putPromptContext,
} from '../../tree/tables/prompt-contexts.ts';
import type { WorkTypes } from '../../tree/work.ts';
import { getWorkspaceOwner } from '../owner-workspace.ts';
import { checkPermission } from '../permissions.ts';
import { listAncestorAgents } from '../workspace/worktree-plan.ts';
import { describeInstructions } from './instructions.ts';
import { LoadReport, type ProjectScope } from './project-file.ts';
import { describeSkills } from './skills.ts';

/*
 * A provider caches a request by its prefix, so the system prompt must not change within a conversation.
 * What comes from the clock or from files is read once and stored. The rest is a function of the config.
 */

type Agent = WorkTypes['agent'];

const DEFAULT_PROMPT =
  'You are an AI agent. Complete the task, with your tools where it needs them. A reply without a tool call ends your turn, so make it the answer: say what you found or changed, and what you could not do.';
const DEFAULT_FILE_ADVICE =
  'Read the relevant files before you change them, keep to their conventions, and check your change, for example by running the tests. Do not commit, push or discard work unless you are asked to.';
const WORKTREE_NOTE =
  'It is a git worktree of your own. Stay on its branch: your changes are committed to it when you finish.';
const WORKSPACE_TOOLS = ['read_file', 'search_files', 'shell'];

const toDate = (time: number) => new Date(time).toISOString().slice(0, 10);
const joinSections = (...sections: string[]) => sections.filter(Boolean).join('\n\n');
const hasWorkspaceTool = ({ profile }: Agent) => WORKSPACE_TOOLS.some((name) => profile.tools.has(name));

/** A playbook reads no prompt, and an ACP program builds its own context. */
const needsContext = ({ profile, record, settings }: Agent) =>
  profile.models.some(({ isPlaybook }) => !isPlaybook) &&
  !record.spec.probe &&
  settings.agents.get(profile.name)?.context === true;

function readProject(agent: Agent, workspace: string): string {
  const { runtime, profile } = agent;
  // A repository above a private workspace is the operator's.
  const gitRoot = getWorkspaceOwner(agent) === undefined ? findGitRoot(workspace) : undefined;
  const scope: ProjectScope = {
    workspace,
    root: gitRoot ?? workspace,
    hidden: runtime.hiddenPaths,
    canRead: (path) =>
      checkPermission({ tool: 'read_file', file: { access: 'read', paths: [path] } }, profile).decision ===
      'allow',
  };
  const report = new LoadReport();
  const text = joinSections(
    [
      `Platform: ${platform()} ${arch()}`,
      `Working directory: ${workspace}`,
      ...(gitRoot ? [agent.record.spec.worktree ? WORKTREE_NOTE : 'It is in a git repository.'] : []),
    ].join('\n'),
    describeInstructions(scope, report),
    describeSkills(scope, report),
  );
  const { files, problems } = report;
  if (files.length + problems.length > 0) agent.log('context_loaded', { files, problems });
  return runtime.redactor.redact(text);
}

/** The context of the parent, if it is the same agent in the same directory. A batch then reads no files. */
function findInheritedText(agent: Agent, workspace: string): string | undefined {
  const [parent] = listAncestorAgents(agent);
  const isSame =
    parent?.record.spec.agent === agent.profile.name && parent.promptContext?.workspace === workspace;
  return isSame ? parent.promptContext?.text : undefined;
}

/** Tells the model of a later date in a message, which leaves the prefix unchanged. */
function reportDateChange(agent: Agent, { date }: PromptContext): void {
  const today = toDate(Date.now());
  if (agent.hasStarted || agent.record.spec.role === 'follow_up' || date === today) return;
  const [last] = agent.runtime.messages.selectWhere(
    'thread = ? ORDER BY id DESC LIMIT 1',
    agent.transcript.thread,
  );
  if (last && toDate(last.ts) !== today)
    agent.appendMessage({ role: 'user', origin: 'runtime', text: `The date is now ${today} (UTC).` });
}

/** Returns the stored context of the agent's conversation, which it creates on first use. */
export function loadPromptContext(agent: Agent): PromptContext | undefined {
  if (!needsContext(agent)) return undefined;
  const { runtime, record, transcript } = agent;
  const isLocal = hasWorkspaceTool(agent) && record.spec.mode !== 'remote';
  const workspace = isLocal ? resolveSymlinks(agent.workspace) : '';
  const isContinued = agent.hasStarted || record.spec.thread !== undefined;
  const stored = isContinued ? getPromptContext(runtime.store, transcript.thread) : undefined;
  if (stored?.workspace === workspace) {
    reportDateChange(agent, stored);
    return stored;
  }
  if (stored) deletePromptContext(runtime.store, transcript.thread);
  const text = isLocal ? (findInheritedText(agent, workspace) ?? readProject(agent, workspace)) : '';
  const context = { workspace, date: toDate(Date.now()), text };
  putPromptContext(runtime.store, transcript.thread, context);
  return context;
}

function describeSandbox({ profile: { sandbox, tools } }: Agent): string {
  if (!sandbox || !tools.has('shell')) return '';
  return `\nCommands run in a sandbox, ${sandbox.network ? 'with' : 'without'} network access.`;
}

function describeSpawnableAgents({ profile, record, root, settings }: Agent): string {
  if (!profile.tools.has('sessions_spawn') || record.spec.depth >= settings.config.limits.max_depth)
    return '';
  const allowedNames = root.record.caller?.agents;
  const lines = [...settings.agents].flatMap(([name, { description, acp }]) =>
    description && (allowedNames?.includes(name) ?? true) && (!acp || profile.tools.has('shell'))
      ? `- ${name}: ${toHeadline(description, 1024)}`
      : [],
  );
  const heading = '# Agents\nTo delegate to one of these, pass its name as "agent" to sessions_spawn.';
  return lines.length > 0 ? [heading, ...lines].join('\n') : '';
}

/** The agent's `prompt`, or else the default one, followed by the runtime's sections. */
export function composeSystemPrompt(agent: Agent, { date, text }: PromptContext): string {
  const environment = `# Environment\nDate at the start of this conversation: ${date} (UTC)${describeSandbox(agent)}`;
  return joinSections(
    agent.profile.system || joinSections(DEFAULT_PROMPT, hasWorkspaceTool(agent) ? DEFAULT_FILE_ADVICE : ''),
    describeSpawnableAgents(agent),
    text ? `${environment}\n${text}` : environment,
  );
}
