/* In-memory fakes of an inventory service and a payment provider. Every call is idempotent on `orderId`. */

const MAX_QUANTITY = 10;

const reservations = new Map<string, { sku: string; quantity: number }>();
const chargedOrderIds = new Set<string>();

export async function reserveStock(orderId: string, sku: string, quantity: number): Promise<void> {
  if (quantity > MAX_QUANTITY) throw new Error(`Only ${MAX_QUANTITY} of ${sku} are in stock.`);
  reservations.set(orderId, { sku, quantity });
}

export async function releaseStock(orderId: string): Promise<void> {
  reservations.delete(orderId);
}

export async function chargeCard(orderId: string, card: string | undefined): Promise<void> {
  if (card !== 'tok_visa') throw new Error(`Card ${card} was declined.`);
  chargedOrderIds.add(orderId);
}

/** Does nothing if `orderId` was not charged. */
export async function refundCharge(orderId: string): Promise<void> {
  chargedOrderIds.delete(orderId);
}
