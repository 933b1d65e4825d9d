import { formatUsd } from '../../lib/text.ts';
import type { Usage } from '../../models/types.ts';
import { DAY_MS } from '../../lib/time.ts';
import type { Work } from '../work.ts';
import { waitForNotification, waitForCallback } from '../../lib/async.ts';
import type { DailySpend } from './daily-spend.ts';
import type { HourlyTotals } from './hourly-totals.ts';
import { addUsage, getTotalTokens } from './spend.ts';

/** The tolerance for floating-point error in sums of prices. */
const EPSILON_USD = 1e-9;

/** A work item with a budget, an owner with a daily budget, or null for the global daily cap. */
type Payer = Work | string | null;

interface Account {
  reservedUsd: number;
  callCount: number;
  /** Requests that will fit when the calls in flight have settled, oldest first. */
  readonly queue: Set<ReservationRequest>;
}

/** The minimum that a call needs, and the maximum that it can use. */
export interface UsdRange {
  min: number;
  max: number;
}

interface ReservationRequest {
  work: Work;
  usd: UsdRange;
  resolve(reservation: Reservation): void;
}

/** A `granted` reservation holds `usd` until `release`. */
type Reservation = { kind: 'granted'; usd: number } | { kind: 'exhausted'; reason: string };
type BlockedReservation = { kind: 'wait'; payer: Payer };

/** Enforces hard budgets: a call's worst-case cost is reserved against every ancestor before it is sent. */
export class Ledger {
  /** Only payers with calls in flight have an account. */
  readonly #accounts = new Map<Payer, Account>();
  readonly #topUpWaiters = new Set<() => void>();
  #midnightTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly hourlyTotals: HourlyTotals,
    private readonly dailySpend: DailySpend,
    private readonly getDailyCap: () => number,
  ) {}

  /** Returns a promise only if the call must wait for other calls to settle. */
  reserve(work: Work, usd: UsdRange, signal: AbortSignal): Reservation | Promise<Reservation> {
    const reservation = this.#tryReserve(work, usd);
    if (reservation.kind !== 'wait') return reservation;
    return waitForCallback<Reservation>(signal, (resolve) => {
      const request = { work, usd, resolve };
      this.#accounts.get(reservation.payer)?.queue.add(request);
      return () => listPayers(work).forEach((payer) => this.#accounts.get(payer)?.queue.delete(request));
    });
  }

  /** Releases a reservation. Call `charge` first, so that no waiting request reserves the spent amount. */
  release(work: Work, usd: number): void {
    if (usd === 0) return;
    const accounts = listPayers(work).map((payer) => [payer, this.#getAccount(payer)] as const);
    for (const [, account] of accounts) {
      account.reservedUsd = --account.callCount === 0 ? 0 : account.reservedUsd - usd;
    }
    for (const [payer, account] of accounts) {
      this.#processQueue(payer, account);
      if (account.callCount === 0) this.#accounts.delete(payer);
    }
  }

  /** Adds a call's cost to `work` and its ancestors. `unconfirmedUsd` is its possible cost beyond `usd`. */
  charge(work: Work, usage: Usage, usd: number | null, unconfirmedUsd: number): void {
    for (let payer: Work | null = work; payer; payer = payer.parent) {
      payer.record.spend = addUsage(payer.record.spend, usage, usd, unconfirmedUsd);
      payer.markDirty();
    }
    const owner = getDailyPayer(work);
    if (owner && (usd || unconfirmedUsd)) this.dailySpend.charge(owner, (usd ?? 0) + unconfirmedUsd);
    const hour = this.hourlyTotals.getCurrentTotals();
    hour.usd += usd ?? 0;
    hour.tokens += getTotalTokens(usage);
  }

  /** Resolves when a budget is raised, or a new day begins. */
  waitForTopUp(signal: AbortSignal): Promise<void> {
    this.#midnightTimer ??= setTimeout(() => this.notifyTopUp(), DAY_MS - (Date.now() % DAY_MS)).unref();
    return waitForNotification(this.#topUpWaiters, signal);
  }

  notifyTopUp(): void {
    clearTimeout(this.#midnightTimer);
    this.#midnightTimer = undefined;
    for (const [payer, account] of this.#accounts) this.#processQueue(payer, account);
    for (const wake of this.#topUpWaiters) wake();
  }

  #getAccount(payer: Payer): Account {
    return this.#accounts.getOrInsertComputed(payer, () => ({
      reservedUsd: 0,
      callCount: 0,
      queue: new Set(),
    }));
  }

  #getBalance(payer: Payer, { root }: Work): [limit: number, spent: number] {
    if (payer === null) return [this.getDailyCap(), this.hourlyTotals.usdToday];
    if (typeof payer === 'string')
      return [root.record.caller?.dailyBudgetUsd ?? 0, this.dailySpend.getUsdToday(payer)];
    return [payer.record.budget?.usd ?? 0, payer.record.spend.usd + getHeldUsd(payer)];
  }

  #tryReserve(work: Work, { min, max }: UsdRange): Reservation | BlockedReservation {
    if (max === 0) return { kind: 'granted', usd: 0 };
    const payers = listPayers(work);
    const balances = payers.map((payer) => {
      const [limit, spent] = this.#getBalance(payer, work);
      return { payer, limit, left: limit - spent };
    });
    let usd = max;
    for (const { payer, limit, left } of balances) {
      if (min > left + EPSILON_USD)
        return { kind: 'exhausted', reason: formatExhaustedReason(payer, limit, left, min) };
      // Leaves half of the surplus for siblings, and for a retry if this call is truncated.
      usd = Math.min(usd, min + Math.max(0, left - min) / 2);
    }
    const blocking = balances.find(
      ({ payer, left }) => usd > left + EPSILON_USD - (this.#accounts.get(payer)?.reservedUsd ?? 0),
    );
    if (blocking) return { kind: 'wait', payer: blocking.payer };
    if (usd === 0) return { kind: 'granted', usd };
    for (const payer of payers) {
      const account = this.#getAccount(payer);
      account.reservedUsd += usd;
      account.callCount++;
    }
    return { kind: 'granted', usd };
  }

  #processQueue(payer: Payer, { queue }: Account): void {
    for (const request of queue) {
      const reservation = this.#tryReserve(request.work, request.usd);
      if (reservation.kind === 'wait' && reservation.payer === payer) return;
      queue.delete(request);
      if (reservation.kind === 'wait') this.#getAccount(reservation.payer).queue.add(request);
      else request.resolve(reservation);
    }
  }
}

/** An explicit budget is a hard limit, so it also counts the possible cost of calls with no usage report. */
const getHeldUsd = ({ record: { budget, spend } }: Work): number =>
  budget?.explicit ? (spend.unconfirmedUsd ?? 0) : 0;

const getDailyPayer = ({ root: { record } }: Work) =>
  record.caller?.dailyBudgetUsd === undefined ? null : record.owner;

function listPayers(work: Work): Payer[] {
  const items = work.getLineage().filter(({ record }) => record.budget);
  const owner = getDailyPayer(work);
  return owner ? [...items, owner, null] : [...items, null];
}

function describeBudget(payer: Payer, limit: string): [budget: string, fix: string] {
  if (payer === null) return [`the daily cap of ${limit}`, 'Raise limits.daily_budget_usd'];
  if (typeof payer === 'string') return [`the ${limit} daily budget of ${payer}`, 'Wait until midnight UTC'];
  return [`the ${limit} budget of w${payer.id}`, 'Raise that budget'];
}

function formatExhaustedReason(payer: Payer, limit: number, remaining: number, usd: number): string {
  const [budget, fix] = describeBudget(payer, formatUsd(limit));
  const heldUsd = payer && typeof payer === 'object' ? getHeldUsd(payer) : 0;
  const held = heldUsd > 0 ? ` It holds ${formatUsd(heldUsd)} for calls whose usage was never reported.` : '';
  return `The next model call could cost ${formatUsd(usd)}, and ${budget} has ${formatUsd(Math.max(0, remaining))} left.${held} ${fix}.`;
}
