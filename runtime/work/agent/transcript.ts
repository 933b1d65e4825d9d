import type { ToolCall } from '../../models/types.ts';
import type { TranscriptEntry, MessageTable, TokenCount } from '../../tree/tables/messages.ts';

/** An upper bound on the tokens that a provider adds around each message. */
const FRAMING_TOKENS = 32;

/** No tokenizer produces more than one token per byte. */
export const getMaxTokenCount = (text: string): number => Buffer.byteLength(text) + FRAMING_TOKENS;

export function getMaxEntryTokenCount(entry: TranscriptEntry): number {
  if (entry.role !== 'assistant') return getMaxTokenCount(entry.text);
  const { text, reasoning = '', echo, calls } = entry;
  const maxTokenCount = getMaxTokenCount(text + reasoning + (echo === undefined ? '' : JSON.stringify(echo)));
  return calls.reduce((sum, { id, name, input }) => sum + getMaxTokenCount(id + name + input), maxTokenCount);
}

/** The messages of a thread that the next model call is built from: its last summary and all later ones. */
export class Transcript {
  entries: TranscriptEntry[] = [];
  /** An upper bound on the entries' tokens. */
  maxTokenCount = 0;
  /** The last reply's calls that have no result yet. */
  openCalls: readonly ToolCall[] = [];
  /** The provider's latest count since the last summary, with the index and `maxTokenCount` at that reply. */
  lastCount: (TokenCount & { index: number; maxTokenCount: number }) | undefined;
  #isSummarised = false;

  constructor(
    private readonly messages: MessageTable,
    readonly thread: number,
  ) {}

  /** Loads the messages whose id is less than `before`. */
  load(before = Number.MAX_SAFE_INTEGER): void {
    const newestFirst: TranscriptEntry[] = [];
    let entryLimit = Infinity;
    for (const { message } of this.messages.selectWhere(
      'thread = ? AND id < ? ORDER BY id DESC',
      this.thread,
      before,
    )) {
      // The last summary supersedes any earlier summary among the retained messages.
      if (message.keeps !== undefined && entryLimit !== Infinity) continue;
      newestFirst.push(message);
      if (message.keeps !== undefined) entryLimit = newestFirst.length + message.keeps;
      if (newestFirst.length >= entryLimit) break;
    }
    this.entries = [];
    this.maxTokenCount = 0;
    this.lastCount = undefined;
    for (const entry of newestFirst.reverse()) this.#addEntry(entry);
  }

  /** Returns the stored message's id. */
  append(work: number, entry: TranscriptEntry): number {
    this.#addEntry(entry);
    return this.messages.append(this.thread, work, entry);
  }

  /** The context window usage at the last reply. Null if a summary followed it. */
  get contextPct(): number | null {
    return this.#isSummarised ? null : (this.lastReplyEntry?.contextPct ?? null);
  }

  /** -1 if there is no reply. */
  get lastReplyIndex(): number {
    return this.entries.findLastIndex(({ role }) => role === 'assistant');
  }

  get lastReplyEntry(): Extract<TranscriptEntry, { role: 'assistant' }> | undefined {
    return this.entries.findLast((entry) => entry.role === 'assistant');
  }

  get entriesAfterReply(): TranscriptEntry[] {
    return this.entries.slice(this.lastReplyIndex + 1);
  }

  /** Providers reject a request in which two calls share an id, and some models reuse theirs. */
  deduplicateCallIds(calls: ToolCall[], salt: string): ToolCall[] {
    if (calls.length === 0) return calls;
    const usedIds = new Set(this.entries.flatMap((entry) => (entry.role === 'tool' ? entry.callId : [])));
    return calls.map((call, index) => {
      const id = call.id === '' || usedIds.has(call.id) ? `call_${salt}_${index}` : call.id;
      usedIds.add(id);
      return id === call.id ? call : { ...call, id };
    });
  }

  #addEntry(entry: TranscriptEntry): void {
    if (entry.keeps !== undefined) {
      this.entries = [entry, ...this.entries.slice(this.entries.length - entry.keeps)];
      this.maxTokenCount = this.entries.reduce((sum, retained) => sum + getMaxEntryTokenCount(retained), 0);
      this.#isSummarised = true;
      this.lastCount = undefined;
      return;
    }
    this.entries.push(entry);
    this.maxTokenCount += getMaxEntryTokenCount(entry);
    if (entry.count)
      this.lastCount = { ...entry.count, index: this.entries.length - 1, maxTokenCount: this.maxTokenCount };
    if (entry.role === 'assistant') [this.openCalls, this.#isSummarised] = [entry.calls, false];
    if (entry.role === 'tool') this.openCalls = this.openCalls.filter(({ id }) => id !== entry.callId);
  }
}
