import { hash } from 'node:crypto';
import { TOOL_NAME_SEPARATOR } from '../../config/tool-patterns.ts';

const MAX_NAME_LENGTH = 64;

/** Returns `name` if providers accept it. Otherwise a hash of `identity` keeps the replacement unique. */
function toProviderName(name: string, illegalCharacters: RegExp, identity: string): string {
  const sanitized = name.replace(illegalCharacters, '_');
  if (sanitized === name && name.length > 0 && name.length <= MAX_NAME_LENGTH) return name;
  const suffix = `_${hash('sha256', identity).slice(0, 8)}`;
  return sanitized.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix;
}

export const toQualifiedToolName = (server: string, tool: string): string =>
  toProviderName(server + TOOL_NAME_SEPARATOR + tool, /[^\w-]/g, tool);

/** Anthropic rejects a whole request for one property key such as `$filter` or `ids[]`. */
export const toPropertyKey = (key: string): string => toProviderName(key, /[^\w.-]/g, key);
