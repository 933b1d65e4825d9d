import { parseJson } from '../lib/json.ts';

export interface ToolCallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | null };
}

interface IndexedCall {
  index: number;
  id: ToolCallDelta['id'];
  input: string;
}

/** Indexes the tool call deltas of a server that omits `index`. Provider packages drop ambiguous deltas. */
export class CallIndexer {
  readonly #calls: IndexedCall[] = [];
  /** The calls opened by the most recent event that opened any. */
  #latestBatch: IndexedCall[] = [];

  /** Sets `index` on each of one event's deltas. */
  assignIndexes(deltas: ToolCallDelta[]): void {
    const candidates =
      this.#latestBatch.length === deltas.length
        ? this.#latestBatch
        : this.#latestBatch.filter(({ input }) => parseJson(input) === undefined);
    const firstNewIndex = this.#calls.length;
    for (const [position, delta] of deltas.entries()) {
      const call = this.#findCall(delta, candidates[position]) ?? this.#openCall(delta);
      call.input += delta.function?.arguments ?? '';
      delta.index = call.index;
    }
    if (this.#calls.length > firstNewIndex) this.#latestBatch = this.#calls.slice(firstNewIndex);
  }

  #findCall({ id, function: fields }: ToolCallDelta, atPosition: IndexedCall | undefined) {
    if (!id) return fields?.name ? undefined : (atPosition ?? this.#calls.at(-1));
    const call = this.#calls.findLast((known) => known.id === id);
    // Some servers give all calls one id.
    return call && fields?.name && parseJson(call.input) !== undefined ? undefined : call;
  }

  #openCall({ id }: ToolCallDelta): IndexedCall {
    const call = { index: this.#calls.length, id, input: '' };
    this.#calls.push(call);
    return call;
  }
}
