import type { StandardSchemaV1 } from '@standard-schema/spec';
import { toJsonSchema } from './schemas.ts';

/** The JSON Schema to show for `schema`. Null if there is none, or if it has no JSON form, as for `z.date()`. */
export function describeSchema(schema: StandardSchemaV1 | undefined): Record<string, unknown> | null {
  try {
    return schema ? toJsonSchema(schema) : null;
  } catch {
    return null;
  }
}
