import { isDeepStrictEqual } from 'node:util';
import { parse } from 'smol-toml';
import { type AST, parseTOML } from 'toml-eslint-parser';
import { Refusal } from '../../lib/refusal.ts';
import { formatPath, type KeyPath } from '../../config/key-locator.ts';

/** A `key = value` entry, with the full path of its key. */
interface TomlEntry {
  path: KeyPath;
  node: AST.TOMLKeyValue;
}

function* listEntries(body: (AST.TOMLKeyValue | AST.TOMLTable)[], parentPath: KeyPath): Generator<TomlEntry> {
  for (const node of body) {
    if (node.type === 'TOMLTable') {
      yield* listEntries(node.body, node.resolvedKey);
      continue;
    }
    const path = [
      ...parentPath,
      ...node.key.keys.map((key) => (key.type === 'TOMLBare' ? key.name : key.value)),
    ];
    yield { path, node };
    if (node.value.type === 'TOMLInlineTable') yield* listEntries(node.value.body, path);
  }
}

/** The entries directly in the table at `table`, however it is written. */
export const listTableEntries = (text: string, table: KeyPath): TomlEntry[] =>
  [...listEntries(parseTOML(text, { tomlVersion: '1.1' }).body[0].body, [])].filter(({ path }) =>
    isDeepStrictEqual(path.slice(0, -1), table),
  );

const isInline = (node: AST.TOMLKeyValue) => node.parent.type === 'TOMLInlineTable';

/** Every JSON escape is valid in TOML, but TOML also forbids a bare DEL. */
export const escapeString = (text: string): string =>
  JSON.stringify(text).slice(1, -1).replaceAll('\x7f', '\\u007f');

/** Formats `text` as a TOML string, in the quote style of `previousLiteral` if possible. */
function quoteString(text: string, previousLiteral: string, oneLine: boolean): string {
  const isBlock = text.includes('\n') && !oneLine;
  const invalidInLiteral = isBlock ? /'''|'$|[^\P{Cc}\t\n]/u : /'|[^\P{Cc}\t]/u;
  if (previousLiteral.startsWith("'") && !invalidInLiteral.test(text))
    return isBlock ? `'''\n${text}'''` : `'${text}'`;
  if (!isBlock) return `"${escapeString(text)}"`;
  // In a multi-line string, only a quote that could be part of the closing delimiter is escaped.
  const lines = text.split('\n').map((line) => escapeString(line).replace(/\\"(?!\\"|$)/g, '"'));
  return `"""\n${lines.join('\n')}"""`;
}

function replaceValue(text: string, node: AST.TOMLKeyValue, prompt: string): string {
  const [from, to] = node.value.range;
  return text.slice(0, from) + quoteString(prompt, text.slice(from, to), isInline(node)) + text.slice(to);
}

/** Inserts `keyValue` after `sibling`, with the same dotted prefix, indent and table style. */
export function insertAfter(text: string, sibling: AST.TOMLKeyValue, keyValue: string): string {
  const [from, to] = sibling.range;
  const prefix = text.slice(from, sibling.key.keys.at(-1)?.range[0]);
  const entry = prefix + keyValue;
  if (isInline(sibling)) return `${text.slice(0, to)}, ${entry}${text.slice(to)}`;
  const indent = text.slice(text.lastIndexOf('\n', from) + 1, from);
  const lineEnd = `${text}\n`.indexOf('\n', to);
  return `${text.slice(0, lineEnd)}\n${indent}${entry}${text.slice(lineEnd)}`;
}

function changesOnlyPrompt(before: string, after: string, agent: string, prompt: string): boolean {
  const expected = parse(before) as { agents: Record<string, object> };
  Object.assign(expected.agents[agent] ?? {}, { prompt });
  return isDeepStrictEqual(parse(after), expected);
}

/** Replaces the prompt of `agent` in a valid config `text`, preserving every other character. */
export function setPrompt(text: string, agent: string, prompt: string): string {
  const table = ['agents', agent];
  const agentEntries = listTableEntries(text, table);
  const last = agentEntries.at(-1);
  if (!last) {
    throw new Refusal(
      'conflict',
      `The agent "${agent}" is a default, and is not in the config file. Add [${formatPath(table)}] with its model first.`,
    );
  }
  const existing = agentEntries.find(({ path }) => path.at(-1) === 'prompt');
  const edited = existing
    ? replaceValue(text, existing.node, prompt)
    : insertAfter(text, last.node, `prompt = ${quoteString(prompt, '', isInline(last.node))}`);
  if (changesOnlyPrompt(text, edited, agent, prompt)) return edited;
  throw new Refusal(
    'failed',
    'The prompt could not be written without changing another setting. Edit the file by hand.',
  );
}
