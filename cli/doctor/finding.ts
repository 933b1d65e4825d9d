/** `fail` means that Troupe or a configured feature cannot run. `warn` does not. */
export interface DoctorFinding {
  check: string;
  status: 'ok' | 'warn' | 'fail';
  detail: string;
  fix?: string;
}

export const createFindingBuilders = (check: string) => ({
  ok: (detail: string): DoctorFinding => ({ check, status: 'ok', detail }),
  warn: (detail: string, fix: string): DoctorFinding => ({ check, status: 'warn', detail, fix }),
  fail: (detail: string, fix: string): DoctorFinding => ({ check, status: 'fail', detail, fix }),
});
