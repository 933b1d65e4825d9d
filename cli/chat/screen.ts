import { clearScreenDown, createInterface, cursorTo, type Interface, moveCursor } from 'node:readline';
import { styleText } from 'node:util';
import { printNotice, escapeControls } from '../terminal.ts';

const { stdin, stdout } = process;
const PROMPT = '> ';
const STYLES = { aside: 'dim', alert: 'yellow' } as const;

/**
 * A chat's input and output. On a TTY, output is printed above the prompt and the typed text.
 * Otherwise replies are streamed to stdout, and notices to stderr.
 */
export class ChatScreen {
  readonly isTerminal = Boolean(stdin.isTTY && stdout.isTTY);
  readonly input: Interface = createInterface({
    input: stdin,
    output: this.isTerminal ? stdout : undefined,
    terminal: this.isTerminal,
    prompt: PROMPT,
    crlfDelay: Infinity,
  });
  /** The unfinished last line of a reply. At a terminal it is drawn as part of the prompt. */
  #partialLine = '';
  #isPrompting = this.isTerminal;

  constructor() {
    this.input.on('line', () => {
      if (!this.#isPrompting) return;
      // Enter leaves the prompt on the screen, including the partial line.
      this.#partialLine = '';
      this.#drawPrompt();
    });
    this.input.on('close', () => {
      if (!this.#isPrompting) return;
      this.#erase();
      stdout.write(this.#partialLine);
      this.#isPrompting = false;
    });
    if (this.#isPrompting) this.#drawPrompt();
  }

  appendReply(text: string): void {
    const safe = escapeControls(text);
    const pending = this.#partialLine + safe;
    // A prompt that is taller than the window could not be redrawn.
    const exceedsHeight = this.#isPrompting && pending.length > (stdout.columns * stdout.rows) / 3;
    const end = Math.max(pending.lastIndexOf('\n'), exceedsHeight ? pending.lastIndexOf(' ') : -1);
    this.#partialLine = pending.slice(end + 1);
    if (this.#isPrompting) this.#redraw(end < 0 ? '' : `${pending.slice(0, end)}\n`);
    else stdout.write(safe);
  }

  endReply(): void {
    if (this.#partialLine !== '') this.appendReply('\n');
  }

  printResult(text: string): void {
    if (this.#isPrompting) return this.#redraw(`${escapeControls(text)}\n`);
    this.endReply();
    this.appendReply(`${text}\n`);
  }

  /** Prints a status message, in a style that model output cannot reproduce. */
  printNotice(text: string, style: keyof typeof STYLES = 'aside'): void {
    if (this.#isPrompting) this.#redraw(`${styleText(STYLES[style], escapeControls(text))}\n`);
    else printNotice(text);
  }

  /** Discards the typed text. Returns false if there was none. */
  clearInput(): boolean {
    if (!this.#isPrompting || this.input.line === '') return false;
    this.input.write(null, { ctrl: true, name: 'e' });
    this.input.write(null, { ctrl: true, name: 'u' });
    return true;
  }

  #erase(): void {
    moveCursor(stdout, 0, -this.input.getCursorPos().rows);
    cursorTo(stdout, 0);
    clearScreenDown(stdout);
  }

  #redraw(above: string): void {
    this.#erase();
    stdout.write(above);
    // Readline would otherwise move up over the rows of the prompt that it last drew.
    Object.assign(this.input, { prevRows: 0 });
    this.#drawPrompt();
  }

  #drawPrompt(): void {
    this.input.setPrompt(this.#partialLine === '' ? PROMPT : `${this.#partialLine}\n${PROMPT}`);
    this.input.prompt(true);
  }
}
