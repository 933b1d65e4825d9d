import { z } from 'zod';
import { Refusal } from './refusal.ts';
import { toStrictSchema } from './strict-schema.ts';

export const NonBlankText = z.string().regex(/\S/, 'must not be empty');

type SchemaIssue = z.core.$ZodIssue;

/** The path of each field that `issue` rejects, in every option of a union. */
function listRejectedPaths(issue: SchemaIssue): PropertyKey[][] {
  const inner =
    issue.code === 'invalid_union'
      ? issue.errors.flat().flatMap(listRejectedPaths)
      : issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => [key])
        : [];
  return [[], ...inner].map((path) => [...issue.path, ...path]);
}

/** Copies `value` without the null fields at `paths`. Nulls that the schema accepts are kept. */
function dropNulls(value: unknown, paths: PropertyKey[][]): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const pathsByKey = Map.groupBy(
    paths.filter((path) => path.length > 0),
    ([key]) => String(key),
  );
  const visit = (key: string, field: unknown) => {
    const childPaths = pathsByKey.get(key)?.map((path) => path.slice(1));
    return childPaths ? dropNulls(field, childPaths) : field;
  };
  if (Array.isArray(value)) return value.map((item, index) => visit(String(index), item));
  const kept = Object.entries(value).filter(([key, field]) => field !== null || !pathsByKey.has(key));
  return Object.fromEntries(kept.map(([key, field]) => [key, visit(key, field)]));
}

const isUnknownField = ({ code }: SchemaIssue) => code === 'unrecognized_keys';

/** Replaces a union's generic issue with the issues of the closest option that has an unknown field. */
function expandUnion(issue: SchemaIssue): SchemaIssue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const options = issue.errors.map((issues) => issues.flatMap(expandUnion));
  const closest = options
    .toSorted((a, b) => a.length - b.length)
    .find((issues) => issues.some(isUnknownField));
  return closest?.map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] })) ?? [issue];
}

/**
 * Validates client or model input against `schema` unmodified, or throws a `Refusal` that lists the issues.
 * Clients and models often send `null` for an omitted field, so a null that the schema rejects is dropped.
 */
export function parseAsDeclared<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  inputName: string,
): z.output<Schema> {
  let parsed = schema.safeParse(value);
  if (!parsed.success)
    parsed = schema.safeParse(dropNulls(value, parsed.error.issues.flatMap(listRejectedPaths)));
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues
    .flatMap(expandUnion)
    // A misspelt field is the usual cause of a missing one.
    .sort((a, b) => Number(isUnknownField(b)) - Number(isUnknownField(a)))
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  throw new Refusal('invalid', `Bad ${inputName}. ${problems.join('; ')}`);
}

/** Like `parseAsDeclared`, but also rejects an unknown field at any depth and suggests the nearest valid one. */
export const parse: typeof parseAsDeclared = (schema, value, inputName) =>
  parseAsDeclared(toStrictSchema(schema), value, inputName);
