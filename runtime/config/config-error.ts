import { TomlError } from 'smol-toml';
import { getErrorMessage, Refusal } from '../lib/refusal.ts';

export interface ConfigProblem {
  line: number | null;
  message: string;
}

/** All the problems of a config file. The message has one line per problem. */
export class ConfigError extends Refusal {
  constructor(
    file: string,
    readonly problems: ConfigProblem[],
  ) {
    const lines = problems.map(
      ({ line, message }) => `${file}${line === null ? '' : `:${line}`}: ${message}`,
    );
    super('invalid', lines.join('\n'), { problems });
  }
}

/** Converts a TOML parser error, omitting its source excerpt, which could contain a secret. */
export function toSyntaxProblem(error: unknown, text: string): ConfigProblem {
  const cause = getErrorMessage(error).split('\n')[0]?.replace('Invalid TOML document: ', '');
  const message = `This is not valid TOML: ${cause}.`;
  if (!(error instanceof TomlError)) return { line: null, message };
  const { line, column } = error;
  // A no-break space or a curly quote is hard to see in an editor.
  const code = text.split('\n')[line - 1]?.codePointAt(column - 1) ?? 0;
  const name = `U+${code.toString(16).toUpperCase().padStart(4, '0')}`;
  const hint = ` Column ${column} has the character ${name}: retype it as a plain space, quote or letter.`;
  return { line, message: code > 0x7f ? message + hint : message };
}
