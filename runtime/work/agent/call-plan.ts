import type { UsdRange } from '../../tree/budget/ledger.ts';
import type { Message, Model } from '../../models/types.ts';
import type { Work } from '../../tree/work.ts';
import type { Inbox } from './inbox.ts';
import type { AgentBase } from './types.ts';
import { getMaxTokenCount } from './transcript.ts';
import { estimateTokens, type PromptSize } from './call-meter.ts';

/** The minimum to which a budget can lower a call's output limit. */
const MIN_OUTPUT_TOKENS = 1024;

export interface PlanningAgent extends AgentBase {
  readonly inbox: Inbox;
  readonly maxSystemTokens: number;
}

/** The size and cost bounds of a model call, computed before the budget reservation. */
interface CallPlan {
  prompt: PromptSize;
  /** The worst-case cost at the minimum and at the maximum output limit. */
  usd: UsdRange;
  /** The highest output limit that a reservation of `usd` covers. */
  getOutputLimit(usd: number): number;
}

export const isUnderExplicitBudget = (work: Work | null): boolean =>
  work?.getLineage().some(({ record }) => record.budget?.explicit) ?? false;

export const hasKnownPrice = (model: Model): boolean =>
  !model.isPriceEstimated && model.getMaxCost(0) !== null;

export const isUnpricedUnderBudget = (model: Model, work: Work): boolean =>
  !hasKnownPrice(model) && isUnderExplicitBudget(work);

export const formatUnpricedError = (ref: string): string =>
  `The price of ${ref} is unknown, so it cannot run under a budget. Set its usd_per_mtok_in and usd_per_mtok_out in the config.`;

/** Adds a bound and an estimate for the newly appended bytes to the provider's last token count. */
function measurePrompt(agent: PlanningAgent, model: Model, summary: Message[] | undefined): PromptSize {
  const { transcript, inbox, maxSystemTokens: systemWeight } = agent;
  const count = !summary && transcript.lastCount?.model === model.ref ? transcript.lastCount : undefined;
  const countedTokens = count ? count.promptTokens + count.outputTokens : 0;
  let uncountedBytes = (summary ?? inbox.messages).reduce((sum, { text }) => sum + getMaxTokenCount(text), 0);
  if (!summary)
    uncountedBytes +=
      transcript.maxTokenCount -
      (count?.maxTokenCount ?? 0) +
      Math.max(0, systemWeight - (count?.systemWeight ?? 0));
  return {
    max: countedTokens + uncountedBytes,
    estimate: Math.min(model.contextWindow ?? Infinity, countedTokens + estimateTokens(uncountedBytes)),
  };
}

export function planCall(agent: PlanningAgent, model: Model, summary: Message[] | undefined): CallPlan {
  const prompt = measurePrompt(agent, model, summary);
  // Many providers reject a request whose prompt and output limit together exceed the window.
  const freeTokens = Math.floor(((model.contextWindow ?? Infinity) - prompt.estimate) * 0.9);
  const maxTokens = Math.min(model.maxOutputTokens, Math.max(MIN_OUTPUT_TOKENS, freeTokens));
  // A limit below the reasoning tokens of the run's last call would pay for a truncated reply.
  const minTokens = Math.min(maxTokens, MIN_OUTPUT_TOKENS + (agent.record.progress.reasoningTokens ?? 0));
  const overrun = agent.runtime.overruns.get(model.ref);
  const getMaxCost = (outputTokens: number) =>
    (model.getMaxCost(prompt.max + overrun.promptTokens, outputTokens + overrun.outputTokens) ?? 0) *
      overrun.priceFactor +
    overrun.feeUsd;
  const [min, max] = [getMaxCost(minTokens), getMaxCost(maxTokens)];
  return {
    prompt,
    usd: { min, max },
    getOutputLimit: (usd) =>
      usd >= max ? maxTokens : minTokens + Math.floor(((maxTokens - minTokens) * (usd - min)) / (max - min)),
  };
}
