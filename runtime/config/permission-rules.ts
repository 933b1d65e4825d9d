import { z } from 'zod';
import { getErrorMessage } from '../lib/refusal.ts';
import { createPathMatcher, type PathMatcher } from '../os/files/path-pattern.ts';
import { type CommandPattern, parseCommandPattern } from '../os/shell/command-pattern.ts';

/** A parsed entry of `agents.NAME.permissions`: `TOOL`, or `TOOL(PATTERN)`. */
export type PermissionRule = { text: string } & (
  | { kind: 'tool' }
  | { kind: 'shell' | 'unsandboxed'; command: CommandPattern }
  | { kind: 'read' | 'write'; glob: string; matches: PathMatcher; matchesAnyCase: PathMatcher }
);

const FILE_ACCESS = new Map<string, 'read' | 'write'>([
  ['read_file', 'read'],
  ['write_file', 'write'],
  ['edit_file', 'write'],
]);
const MAX_RULE_LENGTH = 1000;

/** Throws an error whose message continues a sentence about the rule. */
export function parseRule(text: string): PermissionRule {
  const [, name, pattern] = /^([\w-]+\*?|\*)(?:\((\s*\S.*)\))?$/s.exec(text) ?? [];
  if (!name) throw new Error('must be TOOL or TOOL(PATTERN), such as "shell(npm test *)"');
  const access = FILE_ACCESS.get(name);
  if (access) {
    const glob = pattern?.trim() ?? '**';
    if (/^[/~!]|^\.\/*$|(^|\/)\.\.(\/|$)/.test(glob))
      throw new Error('must have a glob that is relative to the workspace, such as "src/**"');
    const [matches, matchesAnyCase] = [createPathMatcher(glob), createPathMatcher(glob, true)];
    return { text, kind: access, glob, matches, matchesAnyCase };
  }
  if (name === 'unsandboxed' || (name === 'shell' && pattern !== undefined))
    return { text, kind: name, command: parseCommandPattern(pattern ?? '*') };
  if (pattern === undefined) return { text, kind: 'tool' };
  throw new Error(
    `gives a pattern to "${name}". Only shell, unsandboxed, ${[...FILE_ACCESS.keys()].join(', ')} take one`,
  );
}

export const RuleText = z
  .string()
  .max(MAX_RULE_LENGTH, { abort: true })
  .superRefine((text, context) => {
    try {
      parseRule(text);
    } catch (error) {
      context.addIssue({ code: 'custom', message: getErrorMessage(error) });
    }
  });

export const PermissionsConfig = z.strictObject({
  allow: z.array(RuleText).default([]),
  ask: z.array(RuleText).default([]),
  deny: z.array(RuleText).default([]),
});
export type PermissionsConfig = z.infer<typeof PermissionsConfig>;

export const ApprovalMode = z.enum(['ask', 'sandbox', 'auto']);
export type ApprovalMode = z.infer<typeof ApprovalMode>;
