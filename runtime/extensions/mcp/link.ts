import type { Transport } from '@modelcontextprotocol/client';

export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;

/** The transport to one server, with the child process or HTTP agent that backs it. */
export interface McpLink {
  readonly transport: Transport;
  readonly pid?: number | undefined;
  /** Describes the exit of a stdio server. Undefined while it runs. */
  getExitReason?(): string | undefined;
  /** What a stdio server has written to stderr so far. */
  readStderr?(): string;
  /** Resolves when all local processes and sockets are released. Never rejects. */
  end(): Promise<void>;
}
