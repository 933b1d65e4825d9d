/* All output passes through here, so no name or model text can move the cursor or reorder a line. */

/** Controls, line separators and bidi marks. Joiners stay: emoji and several scripts need them. */
const UNSAFE_CHARACTERS = /(?![\n\t])[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
/** All non-printing characters, and all whitespace except newline and space. */
const INVISIBLE_CHARACTERS = /(?![\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

const escapeCharacter = (character: string) =>
  character
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

/** Escapes the characters that a terminal would interpret. Newlines and tabs are kept. */
export const escapeControls = (text: string): string =>
  text.replaceAll('\r\n', '\n').replace(UNSAFE_CHARACTERS, escapeCharacter);

/** Collapses newlines and tabs, so that the text cannot spoof a row of a listing. */
export const toSingleLine = (text: string): string => text.replace(/[\t\r\n]+/g, ' ').trim();

/** Formats a command for approval: untruncated, with a margin, and with invisible characters escaped. */
export const quoteCommand = (text: string): string =>
  indent(text.replace(INVISIBLE_CHARACTERS, escapeCharacter), '  │ ');

export const indent = (text: string, margin: string): string => margin + text.replaceAll('\n', `\n${margin}`);

/** Prints a result to stdout. */
export const print = (text: string): void => void process.stdout.write(`${escapeControls(text)}\n`);

/** Prints a patch. It is escaped only for a terminal, since `git apply` needs its exact bytes. */
export const printPatch = (patch: string): void =>
  void process.stdout.write(process.stdout.isTTY ? escapeControls(patch) : patch);

/** Prints progress, a hint or an error to stderr. */
export const printNotice = (text: string): void => void process.stderr.write(`${escapeControls(text)}\n`);

/** One value on one line. The escapes that `print` adds are JSON's own, so the value is unchanged. */
export const printJson = (value: unknown): void => print(JSON.stringify(value));

/** Prints `reply` as JSON if `--json` is set, and otherwise with `render`. */
export function printReply<Reply>(
  { json }: { json?: boolean },
  reply: Reply,
  render: (reply: Reply) => string,
) {
  if (json) printJson(reply);
  else print(render(reply));
}
