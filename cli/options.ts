import { type Command, InvalidArgumentError } from 'commander';

export interface ClientOptions {
  url?: string;
  token?: string;
  dataDir?: string;
  json?: boolean;
}

/** Commander passes an unknown subcommand to the default one, which would report "too many arguments". */
function rejectUnknownSubcommand(command: Command): void {
  const extraArgument = command.args[command.registeredArguments.length];
  if (extraArgument !== undefined) command.error(`error: unknown command '${extraArgument}'`);
}

/** Adds a command that talks to a daemon, with the options that all such commands share. */
export function addClientCommand(parent: Command, usage: string, { isDefault = false } = {}): Command {
  const command = parent
    .command(usage, { isDefault })
    .optionsGroup('Connection:')
    .option('--url <url>', "the daemon's address (default: TROUPE_URL, or the local daemon)")
    .option('--token <token>', "an API token (default: TROUPE_TOKEN, or the local daemon's)")
    .option('--data-dir <dir>', "the local daemon's data directory, if it is not the default")
    .optionsGroup('Options:')
    .option('--json', 'print JSON');
  if (!isDefault) return command;
  return command.hook('preAction', rejectUnknownSubcommand).allowExcessArguments();
}

/** Formats the examples section of a command's help. Each line is prefixed with `troupe`. */
export const formatExamples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  troupe ${line}`).join('\n')}`;

export function parseDollars(text: string): number {
  const amount = /^\$?(\d+\.?\d*|\.\d+)$/.exec(text)?.[1];
  if (amount === undefined) throw new InvalidArgumentError('Give an amount in US dollars, such as 2.50.');
  return Number(amount);
}

const SECONDS_PER_UNIT = { '': 1, s: 1, m: 60, h: 3600 };

export function parseSeconds(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?)([smh]?)$/.exec(text.toLowerCase()) ?? [];
  if (!Number(amount)) throw new InvalidArgumentError('Give a time above zero, such as 90, 90s, 15m or 2h.');
  return Number(amount) * SECONDS_PER_UNIT[unit as keyof typeof SECONDS_PER_UNIT];
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give a whole number above zero.');
  return Number(text);
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`Give a JSON value: ${(error as Error).message}`);
  }
}
