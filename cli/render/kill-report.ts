import type { KillReport } from '../../runtime/operations/commands/kill.ts';
import { formatTable } from '../format.ts';

export const renderKill = ({ targets }: KillReport): string =>
  targets.length === 0
    ? 'Nothing was running.'
    : formatTable(targets.map(({ id, kind, outcome, name }) => [id, kind, outcome, name]));

export function assertAllKilled(outcomes: (string | undefined)[]): void {
  const unverifiedCount = outcomes.filter((outcome) => outcome !== 'killed').length;
  if (unverifiedCount === 0) return;
  const advice = outcomes.includes('requested')
    ? ' "troupe tasks list" shows those that are still live.'
    : '';
  throw new Error(`${unverifiedCount} target(s) are not verified gone.${advice}`);
}
