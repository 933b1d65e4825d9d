import { isDeepStrictEqual } from 'node:util';
import { parse, stringify } from 'smol-toml';
import type { AST } from 'toml-eslint-parser';
import { Refusal } from '../../lib/refusal.ts';
import { AgentConfig } from '../../config/schema.ts';
import { escapeString, insertAfter, listTableEntries } from './set-prompt.ts';

type AgentTables = Record<string, { permissions?: { allow?: string[] } }>;

function appendToArray(text: string, array: AST.TOMLArray, literals: string[]): string {
  const last = array.elements.at(-1);
  const index = last?.range[1] ?? array.range[0] + 1;
  const isMultiline = last && last.loc.start.line > array.loc.start.line;
  const separator = isMultiline ? `,\n${' '.repeat(last.loc.start.column)}` : ', ';
  return text.slice(0, index) + (last ? separator : '') + literals.join(separator) + text.slice(index);
}

function insertRules(text: string, agent: string, rules: string[]): string {
  const literals = rules.map((rule) => `"${escapeString(rule)}"`);
  const array = `[${literals.join(', ')}]`;
  const entries = listTableEntries(text, ['agents', agent, 'permissions']);
  const allow = entries.find(({ path }) => path.at(-1) === 'allow')?.node.value;
  if (allow?.type === 'TOMLArray') return appendToArray(text, allow, literals);
  const sibling = entries.at(-1);
  if (sibling) return insertAfter(text, sibling.node, `allow = ${array}`);

  // An empty `permissions` table has no entry to insert after.
  const emptyTable = new RegExp(`^\\[agents\\.["']?${RegExp.escape(agent)}["']?\\.permissions].*`, 'm');
  if (emptyTable.test(text)) return text.replace(emptyTable, (header) => `${header}\nallow = ${array}`);
  const last = listTableEntries(text, ['agents', agent]).at(-1);
  return last ? insertAfter(text, last.node, `permissions.allow = ${array}`) : text;
}

/** Adds the `rules` that `agent` lacks to its allow list in a valid config `text`, preserving the rest. */
export function addAllowRules(text: string, agent: string, rules: readonly string[]): string {
  const expected = parse(text) as { agents?: AgentTables };
  const table = expected.agents?.[agent] ?? {};
  const existing = table.permissions?.allow ?? [];
  const added = rules.filter((rule) => !existing.includes(rule));
  if (added.length === 0) return text;
  table.permissions = { ...table.permissions, allow: [...existing, ...added] };
  const edited = insertRules(text, agent, added);
  try {
    if (edited !== text && isDeepStrictEqual(structuredClone(parse(edited)), structuredClone(expected)))
      return edited;
  } catch {
    // Reported below, like any other unexpected result.
  }
  throw new Refusal(
    'conflict',
    `The rules could not be added to agents.${agent}.permissions.allow without changing another setting. Edit the config file by hand.`,
  );
}

/** A config with no agents has default ones, which its first agent table would remove. So they are written out. */
export function declareDefaultAgents(text: string, agents: Record<string, AgentConfig>): string {
  if (Object.keys(parse(text).agents ?? {}).length > 0) return text;
  const tables = Object.entries(agents).map(([name, agent]) => {
    const { model } = agent;
    const defaults: Record<string, unknown> = AgentConfig.parse({ model });
    const changed = Object.entries(agent).filter(([key, value]) => !isDeepStrictEqual(value, defaults[key]));
    return [name, { model, ...Object.fromEntries(changed) }] as const;
  });
  return `${text && `${text.trimEnd()}\n\n`}${stringify({ agents: Object.fromEntries(tables) })}`;
}
