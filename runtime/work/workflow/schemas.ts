import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { Refusal } from '../../lib/refusal.ts';

const MAX_REPORTED_ISSUES = 5;

/** A schema that also converts to JSON Schema, as those of zod and ArkType do. */
export type ConvertibleSchema<Output = unknown> = StandardSchemaV1<unknown, Output> &
  StandardJSONSchemaV1<unknown, Output>;

export const isSchema = (value: unknown): value is StandardSchemaV1 =>
  typeof (value as Partial<StandardSchemaV1> | undefined)?.['~standard']?.validate === 'function';

/** The JSON Schema of the values that `schema` accepts. Throws if it has none. */
export function toJsonSchema(schema: StandardSchemaV1): Record<string, unknown> {
  const { jsonSchema } = (schema['~standard'] ?? {}) as Partial<StandardJSONSchemaV1.Props>;
  if (!jsonSchema)
    throw new TypeError('The schema must implement Standard JSON Schema, as those of zod 4.2 and later do.');
  const { $schema, ...converted } = jsonSchema.input({ target: 'draft-2020-12' });
  return converted;
}

function formatIssue({ path = [], message }: StandardSchemaV1.Issue): string {
  const keys = path.map((segment) => String(typeof segment === 'object' ? segment.key : segment));
  return keys.length > 0 ? `${keys.join('.')}: ${message}` : message;
}

/** Returns the parsed `value`, or throws a `Refusal` that names `subject` and lists the issues. */
export function parseWithSchema(
  schema: StandardSchemaV1 | undefined,
  value: unknown,
  subject: string,
): unknown {
  if (!schema) return value;
  const result = schema['~standard'].validate(value);
  if (result instanceof Promise) {
    result.catch(() => {});
    throw new Refusal(
      'invalid',
      `The schema of the ${subject} threw or is asynchronous. A workflow's schemas must be synchronous.`,
    );
  }
  if (!result.issues) return result.value;
  throw new Refusal(
    'invalid',
    `Bad ${subject}. ${result.issues.slice(0, MAX_REPORTED_ISSUES).map(formatIssue).join('; ')}`,
  );
}
