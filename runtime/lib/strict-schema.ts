import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { toHeadline } from './text.ts';

const MAX_REPORTED_FIELDS = 5;
/** The properties of a zod definition that hold one nested schema. */
const NESTED_KEYS = ['element', 'innerType', 'valueType', 'in', 'out'] as const;

type SchemaDefinition = z.core.$ZodTypeDef &
  Partial<Record<(typeof NESTED_KEYS)[number] | 'catchall', z.ZodType>> & {
    shape?: Record<string, z.ZodType>;
    options?: z.ZodType[];
  };

const normalize = (field: string) => field.toLowerCase().replace(/[_-]/g, '');

/** A valid field that begins with `field`, or is the beginning of it, ranks before any other. */
function findNearestField(field: string, validFields: string[]): string | undefined {
  const normalized = normalize(field);
  const getScore = (valid: string) => {
    const ratio = distance(normalized, valid) / Math.max(normalized.length, valid.length);
    return valid.startsWith(normalized) || normalized.startsWith(valid) ? ratio - 1 : ratio;
  };
  return validFields.toSorted((a, b) => getScore(normalize(a)) - getScore(normalize(b)))[0];
}

function describeUnknownField(key: string, validFields: string[]): string {
  const field = toHeadline(key);
  const nearest = findNearestField(field, validFields);
  return `unknown field "${field}" (${nearest ? `the nearest valid one is "${nearest}"` : 'no field is accepted here'})`;
}

function rejectUnknownFields({ error }: SchemaDefinition, validFields: string[]): Partial<SchemaDefinition> {
  return {
    catchall: z.never(),
    error: (issue: z.core.$ZodRawIssue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys
            .slice(0, MAX_REPORTED_FIELDS)
            .map((key) => describeUnknownField(key, validFields))
            .join(', ')
        : error?.(issue as never),
  };
}

function createStrictSchema(schema: z.ZodType): z.ZodType {
  const definition: SchemaDefinition = schema.def;
  const { shape, options, catchall } = definition;
  const changes: Partial<SchemaDefinition> = {};
  for (const key of NESTED_KEYS) if (definition[key]) changes[key] = toStrictSchema(definition[key]);
  if (options) changes.options = options.map(toStrictSchema);
  if (shape) {
    const fields = Object.entries(shape).map(([name, field]) => [name, toStrictSchema(field)] as const);
    changes.shape = Object.fromEntries(fields);
    if (!catchall || catchall.type === 'never')
      Object.assign(changes, rejectUnknownFields(definition, Object.keys(shape)));
  }
  if (Object.keys(changes).length === 0) return schema;
  // A spread would evaluate the getter of a default value once, and share the result between inputs.
  return schema.clone(z.util.mergeDefs(definition, changes) as SchemaDefinition);
}

const strictSchemas = new WeakMap<z.ZodType, z.ZodType>();

/** A cached copy of `schema` whose objects, at every depth, reject unknown fields. Loose objects and records stay open. */
export const toStrictSchema = <Schema extends z.ZodType>(schema: Schema): Schema =>
  strictSchemas.getOrInsertComputed(schema, createStrictSchema) as Schema;
