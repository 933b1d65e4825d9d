/** Separates a namespace, such as an MCP server's name, from the name of one of its tools. */
export const TOOL_NAME_SEPARATOR = '__';

/** `pattern` is an entry of an agent's `tools`, and may end in `*`. */
export const matchesToolPattern = (pattern: string, name: string): boolean =>
  pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
