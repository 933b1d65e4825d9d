import { createRequire } from 'node:module';
import { basename } from 'node:path';
import type * as Unbash from 'unbash';

/** A word of a command. `null` is a word that the shell expands, so it can become any number of any words. */
export type ShellWord = string | null;

interface Redirection {
  access: 'read' | 'write';
  path: ShellWord;
}

/** What a Bash script does, as far as its syntax shows. */
export interface ScriptSummary {
  /** Every simple command at any depth, with its variable assignments as leading words. */
  commands: ShellWord[][];
  /** The programs that those commands start, such as `rm x` for `CI=1 sudo /bin/rm x`. It may list too many. */
  invocations: ShellWord[][];
  /** The files that the shell itself opens. */
  redirections: Redirection[];
  /** The script has a syntax error, or can run a command or set a variable that `commands` does not list. */
  isOpaque: boolean;
}

/** The nodes that have no effect beyond that of their children. */
const TRANSPARENT_NODES = new Set<Unbash.SyntaxNode['type']>([
  ...(['Statement', 'CompoundList', 'AndOr', 'Pipeline', 'Negation', 'Time', 'Redirected'] as const),
  ...(['Subshell', 'BraceGroup', 'If', 'Elif', 'While', 'Case', 'CaseItem'] as const),
  ...(['Word', 'Literal', 'SingleQuoted', 'DoubleQuoted', 'AnsiCQuoted', 'Glob', 'BraceExpansion'] as const),
  ...(['SimpleExpansion', 'FileDescriptor', 'HereString', 'HereDocDelimiter', 'HereDocBody'] as const),
]);

/** Programs that run a command which is given as their arguments. */
const WRAPPERS = new Set(
  'builtin busybox chroot command doas env exec find flock ionice nice nohup npx parallel setsid stdbuf strace sudo taskset time timeout watch xargs'.split(
    ' ',
  ),
);
/** Programs that run an argument as a script. */
const INTERPRETERS = new Set('bash dash eval ksh sh su trap zsh'.split(' '));
/** Builtins that take a variable name, in which Bash evaluates a subscript such as `a[$(command)]`. */
const ASSIGNING_BUILTINS = new Set(
  'declare export getopts let local mapfile read readarray readonly typeset unset wait'.split(' '),
);
const MAX_INTERPRETER_DEPTH = 3;
/** Each of a wrapper's first arguments may be the start of its command. */
const MAX_WRAPPER_ARGUMENTS = 32;

const require = createRequire(import.meta.url);
/** Most configs have no shell rule, so the parser is loaded on first use. */
let unbash: typeof Unbash | undefined;

const isLiteralPart = (part: Unbash.WordPart): boolean =>
  part.type === 'DoubleQuoted'
    ? part.parts.every(isLiteralPart)
    : part.type === 'Literal' || part.type === 'SingleQuoted';

function toShellWord(node: Unbash.Word | Unbash.Assignment): ShellWord {
  if (node.type === 'Word') return (node.parts?.every(isLiteralPart) ?? true) ? node.value : null;
  const value = node.value.type === 'Word' ? toShellWord(node.value) : null;
  return value === null ? null : `${node.name}${node.append ? '+=' : '='}${value}`;
}

function evaluatesVariableName([name, ...args]: ShellWord[]): boolean {
  const mayBeVariableOption = (word: ShellWord | undefined) => word === null || !!word?.startsWith('-v');
  if (name === 'printf') return mayBeVariableOption(args[0]);
  if (name === 'test' || name === '[') return args.some(mayBeVariableOption);
  return ASSIGNING_BUILTINS.has(name ?? '');
}

function addInvocation(summary: ScriptSummary, [name, ...args]: ShellWord[], depth: number): void {
  if (name === undefined) return;
  const program = name && basename(name);
  summary.invocations.push([program, ...args]);
  if (program !== name) summary.invocations.push([name, ...args]);
  if (!INTERPRETERS.has(program ?? '')) return;
  for (const script of program === 'eval' && !args.includes(null) ? [args.join(' ')] : args) {
    if (script === null || depth >= MAX_INTERPRETER_DEPTH) summary.invocations.push([null]);
    else for (const words of summarizeScript(script, depth + 1).invocations) summary.invocations.push(words);
  }
}

function addCommand(summary: ScriptSummary, { prefix, name, args }: Unbash.Command, depth: number): void {
  const assignments = prefix.filter((node) => node.type === 'Assignment').map(toShellWord);
  const words = name ? [name, ...args].map(toShellWord) : [];
  if (assignments.length + words.length > 0) summary.commands.push([...assignments, ...words]);
  summary.isOpaque ||= evaluatesVariableName(words);
  addInvocation(summary, words, depth);
  if (!WRAPPERS.has(basename(words[0] ?? ''))) return;
  for (let index = 1; index < Math.min(words.length, MAX_WRAPPER_ARGUMENTS); index++)
    addInvocation(summary, words.slice(index), depth);
}

function addRedirection(summary: ScriptSummary, { operator, target }: Unbash.Redirect): void {
  const path = target ? toShellWord(target) : null;
  const isDuplication = operator.endsWith('&') && /^(\d+-?|-)$/.test(path ?? '');
  if (isDuplication || path === '/dev/null') return;
  if (operator.startsWith('<')) summary.redirections.push({ access: 'read', path });
  if (operator.includes('>')) summary.redirections.push({ access: 'write', path });
}

/** Whether all that `node` does is to run its children. A node of an unknown type is not. */
function isTransparent(node: Unbash.SyntaxNode): boolean {
  switch (node.type) {
    case 'Command':
    case 'Redirect':
      return true;
    case 'Script':
      return !node.errors?.length;
    case 'CommandExpansion':
    case 'ProcessSubstitution':
      // Bash removes escapes from a backquoted script before it parses it.
      return node.script !== undefined && !/^`.*\\|^\$\{/s.test(node.text);
    case 'Assignment':
      return node.index === undefined;
    case 'ParameterExpansion':
      return /^\$\{\w+\}$/.test(node.text);
    case 'HereDoc':
      // A line continuation in an unquoted body can form the delimiter.
      return node.closing !== undefined && (!!node.delimiter?.quoted || !node.body.text.includes('\\\n'));
    case 'For':
      // The loop assigns its variable, and names such as PATH change what a command runs.
      return /^[a-z]+$/.test(node.name.text);
    default:
      return TRANSPARENT_NODES.has(node.type);
  }
}

/** Parses the Bash script `source`. `depth` counts the interpreters, such as `sh -c`, that enclose it. */
export function summarizeScript(source: string, depth = 0): ScriptSummary {
  const { parse, forEachChild } = (unbash ??= require('unbash') as typeof Unbash);
  // Bash joins continued lines before it forms tokens, so one within a word can build any operator.
  const isOpaque = /\S\\\n/.test(source);
  const summary: ScriptSummary = { commands: [], invocations: [], redirections: [], isOpaque };
  const visit = (node: Unbash.SyntaxNode): void => {
    summary.isOpaque ||= !isTransparent(node);
    if (node.type === 'Command') addCommand(summary, node, depth);
    else if (node.type === 'Redirect') addRedirection(summary, node);
    // Bash runs the lines before a syntax error, and may read the rest differently.
    else if (node.type === 'Script' && node.errors?.length) summary.invocations.push([null]);
    forEachChild(node, visit);
  };
  visit(parse(source));
  return summary;
}
