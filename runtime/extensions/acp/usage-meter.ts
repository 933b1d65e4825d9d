import type { UsageUpdate } from '@agentclientprotocol/sdk';
import { chargeAgent } from '../../work/agent/call-meter.ts';
import { NO_USAGE } from '../../tree/budget/spend.ts';
import { formatUsd } from '../../lib/text.ts';
import type { AcpAgent, AcpSession } from './record.ts';
import { parseUsage } from './usage.ts';

/** Describes the first exhausted budget of the agent or an ancestor. ACP calls cannot reserve budget. */
export function findExhaustedBudget(agent: AcpAgent): string | undefined {
  const { hourlyTotals, settings } = agent.runtime;
  const cap = settings.config.limits.daily_budget_usd;
  if (hourlyTotals.usdToday >= cap)
    return `The daily cap of ${formatUsd(cap)} is exhausted. Raise limits.daily_budget_usd.`;
  for (const { id, record } of agent.getLineage()) {
    if (record.budget && record.spend.usd >= record.budget.usd)
      return `The ${formatUsd(record.budget.usd)} budget of w${id} is exhausted: ${formatUsd(record.spend.usd)} is spent. Raise that budget.`;
  }
  return undefined;
}

/** Charges one prompt with the usage that the program reports. Nothing is estimated. */
export class AcpUsageMeter {
  #hasReportedCost = false;

  constructor(
    private readonly agent: AcpAgent,
    private readonly session: AcpSession,
  ) {}

  recordUpdate({ used, size, cost }: UsageUpdate): void {
    const { agent, session } = this;
    const pct = size > 0 ? Math.round((used / size) * 1000) / 10 : null;
    agent.log('context_usage', { tokens: used, window: size || null, pct });
    // A program that does not know its model's price reports 0.
    if (cost?.currency !== 'USD' || !(cost.amount > 0)) return;
    // `amount` is the session's running total. A decrease means that it was reset, as in a new process.
    const usd = cost.amount < session.usd ? cost.amount : cost.amount - session.usd;
    session.usd = cost.amount;
    this.#hasReportedCost = true;
    if (usd > 0) chargeAgent(agent, { model: agent.profile.model, usage: NO_USAGE, usd }, false);
  }

  /** Without a `response` the program died mid-prompt, so its cost since the last update is unknown. */
  recordResponse(response: unknown): void {
    const { agent } = this;
    const usage = parseUsage(response);
    const isCostComplete = this.#hasReportedCost && response !== undefined;
    if (!usage && isCostComplete) return;
    chargeAgent(
      agent,
      { model: agent.profile.model, usage: usage ?? NO_USAGE, usd: isCostComplete ? 0 : null },
      !usage,
    );
  }
}
