/** The part of pino's interface that the runtime uses. */
export interface Logger {
  info(message: string): void;
  info(fields: object, message: string): void;
  error(fields: object, message: string): void;
}
