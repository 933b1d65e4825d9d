export type RefusalKind =
  | 'invalid'
  | 'unauthenticated'
  | 'forbidden'
  | 'unknown'
  | 'conflict'
  | 'too_large'
  | 'limit'
  | 'failed'
  | 'upstream'
  | 'unavailable';

/** A rejected request. The message names the cause and, where there is one, the fix. */
export class Refusal extends Error {
  constructor(
    readonly kind: RefusalKind,
    message: string,
    /** Additional fields of the error response. */
    readonly details: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

export const getErrorMessage = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);
