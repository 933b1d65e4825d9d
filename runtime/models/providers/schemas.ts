import { isRecord } from '../../lib/json.ts';

type SchemaNode = Record<string, unknown>;

function everyObjectSchema(node: unknown, predicate: (schema: SchemaNode) => boolean): boolean {
  if (typeof node !== 'object' || node === null) return true;
  if (isRecord(node) && [node.type].flat().includes('object') && !predicate(node)) return false;
  return Object.values(node).every((child) => everyObjectSchema(child, predicate));
}

/** Whether every object lists its properties, so that forbidding any others loses no data. */
export const isClosedSchema = (schema: SchemaNode): boolean =>
  everyObjectSchema(
    schema,
    (object) => isRecord(object.properties) && !object.additionalProperties && !object.patternProperties,
  );

/** Whether OpenAI's strict mode accepts the schema: every property is required, and no other is allowed. */
export const isStrictSchema = (schema: SchemaNode | undefined): boolean =>
  everyObjectSchema(
    schema,
    ({ properties, required, additionalProperties }) =>
      additionalProperties === false &&
      Object.keys(properties ?? {}).every((name) => Array.isArray(required) && required.includes(name)),
  );
