import { isAbsolute, normalize, relative } from 'node:path';
import type { PermissionRule } from '../config/permission-rules.ts';
import { matchesToolPattern } from '../config/tool-patterns.ts';
import { toPathPattern } from '../os/files/path-pattern.ts';
import { isAutoExecuted, isCredentialFile } from '../os/files/sensitive-paths.ts';
import { matchesCommand, suggestCommandPattern } from '../os/shell/command-pattern.ts';
import { type ScriptSummary, summarizeScript } from '../os/shell/parse-script.ts';

/* How users' rules match a tool call. `permissions.ts` makes the decision. */

export interface FileAccess {
  access: 'read' | 'write';
  /** Relative to the workspace: the resolved path, then its aliases. */
  paths: readonly string[];
  /** The file is one of Troupe's own, which include other owners' workspaces. */
  isHidden?: boolean;
  /** The daemon or a node executes the file as part of its app. */
  isAppCode?: boolean | undefined;
}

export interface CommandRequest {
  /** A Bash script. */
  script: string;
  /** The command asks to run outside its agent's sandbox. */
  leavesSandbox?: boolean | undefined;
}

/** Describes a tool call. */
export interface PermissionRequest {
  tool: string;
  /** The command or arguments of a tool that requires approval. */
  subject?: string | undefined;
  file?: FileAccess | undefined;
  command?: CommandRequest | undefined;
  /** The call's effects are confined to a sandbox. */
  isSandboxed?: boolean;
  /** Returns the directory that a command starts in. */
  getWorkspace?: (() => string) | undefined;
}

const summaries = new WeakMap<CommandRequest, ScriptSummary>();
const getSummary = (command: CommandRequest) =>
  summaries.getOrInsertComputed(command, () => summarizeScript(command.script));

const toWorkspacePath = (path: string, getWorkspace?: () => string) =>
  getWorkspace && isAbsolute(path) ? relative(getWorkspace(), path) : normalize(path);

function restrictsFile(rule: PermissionRule, { access, paths }: FileAccess): boolean {
  if (rule.kind !== 'read' && rule.kind !== 'write') return false;
  // An edit reveals content, so a path that may not be read may not be written either.
  const applies = rule.kind === access || (rule.kind === 'read' && rule.glob !== '**');
  return applies && paths.some(rule.matchesAnyCase);
}

/** The files that a command redirects, and its arguments, any of which may name a file that it reads. */
function listCommandFiles(
  rule: { glob: string },
  summary: ScriptSummary,
  getWorkspace?: () => string,
): FileAccess[] {
  const args = rule.glob === '**' ? [] : summary.commands.flatMap((words) => words.slice(1));
  return [...summary.redirections, ...args.map((path) => ({ access: 'read' as const, path }))].flatMap(
    ({ access, path }) => (path ? [{ access, paths: [toWorkspacePath(path, getWorkspace)] }] : []),
  );
}

/** Whether an ask or deny `rule` applies. "possibly" includes commands whose expansions could make it apply. */
export function restricts(
  rule: PermissionRule,
  { tool, file, command, getWorkspace }: PermissionRequest,
  certainty: 'always' | 'possibly',
): boolean {
  if (rule.kind === 'tool')
    return matchesToolPattern(rule.text, tool) || (rule.text === 'shell' && !!command);
  if (file && restrictsFile(rule, file)) return true;
  if (!command || (rule.kind === 'unsandboxed' && !command.leavesSandbox)) return false;
  const summary = getSummary(command);
  return 'glob' in rule
    ? listCommandFiles(rule, summary, getWorkspace).some((used) => restrictsFile(rule, used))
    : [...summary.commands, ...summary.invocations].some((words) =>
        matchesCommand(rule.command, words, certainty),
      );
}

/** A glob such as `src/**` does not name the sensitive files that it happens to match. `.env*` does. */
export const namesSensitivePath = (glob: string, isSensitive: (path: string) => boolean): boolean =>
  [glob, glob.replace(/[*\\]/g, '')].some(isSensitive);

/** Whether every one of `paths` that `isSensitive` is named by an allow rule for `access`. */
export const allowsSensitivePaths = (
  rules: readonly PermissionRule[],
  { access, paths }: FileAccess,
  isSensitive: (path: string) => boolean,
): boolean =>
  paths
    .filter(isSensitive)
    .every((path) =>
      rules.some(
        (rule) => rule.kind === access && namesSensitivePath(rule.glob, isSensitive) && rule.matches(path),
      ),
    );

const suggestFileRule = (access: FileAccess['access'], path: string) =>
  `${access}_file(${toPathPattern(path)})`;

/** The rules that would allow the sensitive paths of `file`. */
export const suggestFileRules = ({ access, paths }: FileAccess): string[] =>
  paths
    .filter((path) => isCredentialFile(path) || (access === 'write' && isAutoExecuted(path)))
    .map((path) => suggestFileRule(access, path));

/** For each part of `command` that no rule allows: a rule that would, or undefined if none can. */
function listUnallowedParts(rules: readonly PermissionRule[], command: CommandRequest) {
  const { commands, invocations, redirections, isOpaque } = getSummary(command);
  if (isOpaque || commands.length === 0) return [undefined];
  const kind = command.leavesSandbox ? 'unsandboxed' : 'shell';
  const parts: (string | undefined)[] = [];
  for (const words of commands) {
    if (rules.some((rule) => rule.kind === kind && matchesCommand(rule.command, words, 'always'))) continue;
    const pattern = suggestCommandPattern(words);
    parts.push(pattern && `${kind}(${pattern})`);
  }
  const changesDirectory = invocations.some(
    ([name]) => name === null || /^(cd|pushd|popd)$/.test(name ?? ''),
  );
  for (const { access, path } of redirections) {
    if (!path || changesDirectory || /^[/~]|(^|\/)\.\.(\/|$)/.test(path)) return [undefined];
    const file = { access, paths: [normalize(path)] };
    const isAllowed =
      rules.some((rule) => rule.kind === access && file.paths.every(rule.matches)) &&
      [isCredentialFile, isAutoExecuted].every((check) => allowsSensitivePaths(rules, file, check));
    if (!isAllowed) parts.push(suggestFileRule(access, normalize(path)));
  }
  return parts;
}

/** Whether the allow `rules` cover the subject of `request`. Each part of a command needs a rule. */
export function allowsSubject(
  rules: readonly PermissionRule[],
  { tool, command }: PermissionRequest,
): boolean {
  if (rules.length === 0) return false;
  const allowsTool = rules.some((rule) => rule.kind === 'tool' && matchesToolPattern(rule.text, tool));
  if (allowsTool && !command?.leavesSandbox) return true;
  return !!command && listUnallowedParts(rules, command).length === 0;
}

/** The rules that, with `rules`, would allow the subject of `request`. Undefined if none would. */
export function suggestSubjectRules(
  rules: readonly PermissionRule[],
  { tool, command }: PermissionRequest,
): string[] | undefined {
  const parts = command ? listUnallowedParts(rules, command) : [tool];
  return parts.every((part) => part !== undefined) ? parts : undefined;
}
