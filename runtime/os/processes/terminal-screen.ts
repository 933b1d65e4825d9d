/* eslint-disable no-control-regex -- This file parses terminal control characters. */

/** The number of rows that cursor movement can still redraw. */
const MAX_ROWS = 100;
/** A longer row, or a longer unfinished escape sequence, is not buffered for a redraw. */
const MAX_ROW_BYTES = 2048;

/** A CSI sequence with its parameters and final byte, a control string, another escape, or one character. */
const CONTROL =
  /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\r\b\x07\x1b]/g;
const UNFINISHED_ESCAPE = /\x1b(\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)$/;

export const isContinuationByte = (byte: number) => (byte & 0xc0) === 0x80;

/**
 * Reduces terminal output to plain text: escape sequences are removed, and a redrawn row keeps only its
 * last content. Its strings are latin1, one character per byte, so a chunk may end inside a UTF-8 character.
 */
export class TerminalScreen {
  #rows = [''];
  #rowIndex = 0;
  /** The cursor is at column 0, so the next text replaces the row. */
  #isAtLineStart = false;
  #unfinishedEscape = '';

  /** `commit` receives, in order, the text that no redraw can change any more. */
  constructor(private readonly commit: (text: string) => void) {}

  /** The text that has not been committed. */
  get text(): string {
    return this.#rows.join('\n');
  }

  /** Returns the number of control sequences in `chunk`. */
  write(chunk: string): number {
    const input = this.#unfinishedEscape + chunk;
    this.#unfinishedEscape = UNFINISHED_ESCAPE.exec(input.slice(-MAX_ROW_BYTES))?.[0] ?? '';
    const complete = input.slice(0, input.length - this.#unfinishedEscape.length);
    let offset = 0;
    let controlCount = 0;
    for (const { 0: control, 1: parameter, 2: finalByte, index } of complete.matchAll(CONTROL)) {
      this.#print(complete.slice(offset, index));
      this.#applyControl(finalByte ?? control, Number(parameter) || 0);
      offset = index + control.length;
      controlCount++;
    }
    this.#print(complete.slice(offset));
    return controlCount;
  }

  get #line(): string {
    return this.#rows[this.#rowIndex] ?? '';
  }

  set #line(text: string) {
    this.#rows[this.#rowIndex] = text;
  }

  #applyControl(code: string, parameter: number): void {
    const count = Math.max(parameter, 1);
    switch (code) {
      case '\r':
        return this.#moveRows(0);
      case 'G': // Cursor to column.
        if (count === 1) this.#moveRows(0);
        return;
      case 'A': // Cursor up.
      case 'F':
        return this.#moveRows(-count);
      case 'B': // Cursor down.
      case 'E':
        return this.#moveRows(count);
      case '\b':
      case 'D': // Cursor left.
        return this.#moveLeft(count);
      case 'K': // Erase in line.
        if (parameter > 0 || this.#isAtLineStart) this.#line = '';
        return;
      case 'J': // Erase below the cursor. A full clear is ignored, since it is not a redraw.
        if (parameter > 0) return;
        this.#rows.length = this.#rowIndex + 1;
        if (this.#isAtLineStart) this.#line = '';
    }
  }

  #moveRows(count: number): void {
    this.#rowIndex = Math.min(Math.max(this.#rowIndex + count, 0), this.#rows.length - 1);
    this.#isAtLineStart = true;
  }

  #moveLeft(count: number): void {
    if (this.#isAtLineStart) return;
    const line = this.#line;
    let end = line.length;
    while (count > 0 && end > 0) if (!isContinuationByte(line.charCodeAt(--end))) count--;
    if (end === 0) this.#isAtLineStart = true;
    else this.#line = line.slice(0, end);
  }

  #print(text: string): void {
    let offset = 0;
    while (offset < text.length) {
      const newline = text.indexOf('\n', offset);
      this.#append(text.slice(offset, newline < 0 ? undefined : newline));
      if (newline < 0) return;
      offset = newline + 1;
      if (this.#rowIndex === this.#rows.length - 1) offset = this.#scroll(text, offset);
      else this.#moveRows(1);
    }
  }

  #append(text: string): void {
    if (text === '') return;
    this.#line = this.#isAtLineStart ? text : this.#line + text;
    this.#isAtLineStart = false;
    if (this.#line.length <= MAX_ROW_BYTES) return;
    this.commit(this.#rows.splice(0, this.#rowIndex + 1, '').join('\n'));
    this.#rowIndex = 0;
  }

  /** Opens a new last row for `text` from `offset` on. Returns the offset at which printing continues. */
  #scroll(text: string, offset: number): number {
    this.#rowIndex = this.#rows.push('') - 1;
    if (this.#rowIndex < 2 * MAX_ROWS) return offset;
    // Rows that would scroll past MAX_ROWS anyway are committed in one slice, which keeps large output cheap.
    let end = text.length;
    for (let count = 0; count < MAX_ROWS && end >= offset; count++) end = text.lastIndexOf('\n', end - 1);
    const isSkipping = end >= offset;
    const scrolled = this.#rows.splice(0, isSkipping ? this.#rowIndex : MAX_ROWS);
    this.commit(`${scrolled.join('\n')}\n${isSkipping ? text.slice(offset, end + 1) : ''}`);
    this.#rowIndex = this.#rows.length - 1;
    return isSkipping ? end + 1 : offset;
  }
}
