import type { HealthReport } from '../../../runtime/operations/queries/health.ts';
import type { StateBadge } from '../../ui/tones.ts';

export const HEALTH_BADGES: Record<HealthReport['state'], StateBadge> = {
  unknown: { tone: 'queued', label: 'Not used yet' },
  up: { tone: 'succeeded', label: 'Up' },
  degraded: { tone: 'parked', label: 'Degraded' },
  down: { tone: 'failed', label: 'Down' },
};
