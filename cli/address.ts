import type { Client } from '../http/client.ts';
import { connect } from './connection.ts';
import { formatTable } from './format.ts';
import type { ClientOptions } from './options.ts';

/** At least four characters, so that a short number is always a `w` number, and less than a full id. */
const ID_PREFIX_PATTERN = /^(?:batch-)?([0-9a-f-]{4,35})(?:…|\.{3})?$/i;

export const ADDRESS_HELP = 'a w number, a run id or a batch id, or a unique prefix of one';

/** Expands a prefix of a run id or batch id. Any other address is returned unchanged. */
export async function resolveAddress(client: Client, address: string): Promise<string> {
  if (address === '') throw new Error('The id is empty. An address is a w number, a run id or a batch id.');
  if (!ID_PREFIX_PATTERN.test(address)) return address;
  const { rows } = await client.call('GET /api/runtime/addresses/:id', { id: address.replace(/[….]+$/, '') });
  if (rows.length <= 1) return rows[0]?.id ?? address;
  const matches = formatTable(
    rows.map((row) => ['', row.id, row.run_id ?? row.batch_id ?? '', row.state, row.name]),
  );
  throw new Error(`"${address}" fits more than one item. Use a w number, or more of the id:\n${matches}`);
}

export async function connectAndResolve(address: string, options: ClientOptions) {
  const client = connect(options);
  return { client, id: await resolveAddress(client, address) };
}
