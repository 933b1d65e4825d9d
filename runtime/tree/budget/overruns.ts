import type { Flushable, Store } from '../../store/store.ts';
import { DAY_MS } from '../../lib/time.ts';

const META_KEY = 'overruns';

/** The amounts by which a provider exceeded the bounds of a call's reservation. */
interface Overrun {
  /** Prompt tokens that were not in the request, such as a gateway's own instructions. */
  promptTokens: number;
  /** Reasoning tokens that the provider did not count towards the output limit. */
  outputTokens: number;
  /** The reported cost, divided by the cost at the known prices. */
  priceFactor: number;
  /** The part of the reported cost that `priceFactor` does not cover, such as a per-request fee. */
  feeUsd: number;
}

const NO_OVERRUN: Overrun = { promptTokens: 0, outputTokens: 0, priceFactor: 1, feeUsd: 0 };

/** The largest overrun of each model. Reservations include it until one day after the last overrun. */
export class Overruns implements Flushable {
  readonly #byModel: Map<string, Overrun & { expiresAt: number }>;

  constructor(private readonly store: Store) {
    this.#byModel = new Map(store.getMeta<[string, Overrun & { expiresAt: number }][]>(META_KEY));
  }

  get(model: string): Overrun {
    const overrun = this.#byModel.get(model);
    return overrun && overrun.expiresAt > Date.now() ? overrun : NO_OVERRUN;
  }

  record(model: string, { promptTokens, outputTokens, priceFactor, feeUsd }: Overrun): void {
    const known = this.get(model);
    this.#byModel.set(model, {
      promptTokens: Math.max(promptTokens, known.promptTokens),
      outputTokens: Math.max(outputTokens, known.outputTokens),
      priceFactor: Math.max(priceFactor, known.priceFactor),
      feeUsd: Math.max(feeUsd, known.feeUsd),
      expiresAt: Date.now() + DAY_MS,
    });
    this.store.scheduleFlush(this);
  }

  flush(): void {
    const current = [...this.#byModel].filter(([model]) => this.get(model) !== NO_OVERRUN);
    this.store.putMeta(META_KEY, current);
  }
}
