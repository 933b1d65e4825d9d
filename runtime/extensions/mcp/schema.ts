import { unescape } from 'node:querystring';
import { isDeepStrictEqual } from 'node:util';
import { isRecord, getValueAtPath } from '../../lib/json.ts';
import { toPropertyKey } from './names.ts';

type JsonSchemaObject = Record<string, unknown>;

export interface ProviderSchema {
  schema: JsonSchemaObject;
  /** Maps each renamed property key in `schema` to the server's original key. */
  originalKeys: ReadonlyMap<string, string>;
}

const COMBINATORS = ['allOf', 'anyOf', 'oneOf'];
const SUBSCHEMA_KEYWORDS = new Set([
  ...COMBINATORS,
  ...['not', 'if', 'then', 'else'],
  ...['items', 'prefixItems', 'contains', 'unevaluatedItems'],
  ...['additionalProperties', 'propertyNames', 'unevaluatedProperties'],
]);
/** `$defs` is rebuilt from the references in use, so identifiers are not needed. */
const DROPPED_KEYWORDS = new Set(['$schema', '$id', 'id', '$anchor', '$defs', 'definitions']);
/** Booleans in drafts 3 and 4, but arrays or numbers in draft 2020-12. */
const FORMER_BOOLEANS = new Set(['required', 'exclusiveMinimum', 'exclusiveMaximum']);

const toArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const toRecord = (value: unknown): JsonSchemaObject => (isRecord(value) ? value : {});

const mapEntries = (table: unknown, mapKey: (key: string) => string, mapValue: (value: unknown) => unknown) =>
  Object.fromEntries(Object.entries(toRecord(table)).map(([key, value]) => [mapKey(key), mapValue(value)]));

/** The target of a `$ref` within `root`. Undefined for one that is dangling, or is not a local JSON pointer. */
function resolveReference(root: JsonSchemaObject, reference: unknown): JsonSchemaObject | undefined {
  if (typeof reference !== 'string' || !/^#(\/|$)/.test(reference)) return undefined;
  const segments = unescape(reference).split('/').slice(1);
  const target = getValueAtPath(
    root,
    segments.map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~')),
  );
  return isRecord(target) ? target : undefined;
}

/** Returns `root` and every schema reachable from it through `$ref` or one of `keywords`. */
function collectBranches(root: JsonSchemaObject, keywords: string[]): JsonSchemaObject[] {
  const branches = new Set([root]);
  for (const branch of branches) {
    const children = [
      resolveReference(root, branch.$ref),
      ...keywords.flatMap((key) => toArray(branch[key])),
    ];
    for (const child of children) if (isRecord(child)) branches.add(child);
  }
  return [...branches];
}

/** Providers require a plain object at the top, so a union there becomes one object with every branch's fields. */
function flattenRoot(root: JsonSchemaObject): JsonSchemaObject {
  const { anyOf, oneOf, allOf, not, $ref, enum: values, const: value, required: _, ...top } = root;
  const variantsByKey = new Map<string, unknown[]>();
  for (const { properties } of collectBranches(root, COMBINATORS)) {
    for (const [key, schema] of Object.entries(toRecord(properties))) {
      const variants = variantsByKey.getOrInsert(key, []);
      if (!variants.some((variant) => isDeepStrictEqual(variant, schema))) variants.push(schema);
    }
  }
  const properties = [...variantsByKey].map(([key, all]) => [key, all.length > 1 ? { anyOf: all } : all[0]]);
  const required = collectBranches(root, ['allOf']).flatMap((branch) => toArray(branch.required));
  return {
    ...top,
    type: 'object',
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
  };
}

/** Converts the subschemas of one document to draft 2020-12, with legal keys and every reference under `$defs`. */
class SchemaConverter {
  readonly originalKeys = new Map<string, string>();
  readonly definitions = new Map<string, unknown>();
  readonly #definitionNames = new Map<JsonSchemaObject, string>();

  constructor(private readonly root: JsonSchemaObject) {}

  convert = (source: unknown): unknown => {
    if (Array.isArray(source)) return source.map(this.convert);
    if (!isRecord(source)) return source;
    const entries = Object.entries(source).map(
      ([key, value]) => [key, this.#convertKeyword(key, value)] as const,
    );
    const schema = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    if (Array.isArray(schema.items)) Object.assign(schema, { prefixItems: schema.items, items: {} });
    if ([schema.type].flat().includes('array')) schema.items ??= {};
    return schema;
  };

  /** Undefined removes the keyword. */
  #convertKeyword(keyword: string, value: unknown): unknown {
    if (keyword === 'const' || keyword === 'default') return value;
    if (value === null || DROPPED_KEYWORDS.has(keyword)) return undefined;
    if (typeof value === 'boolean' && FORMER_BOOLEANS.has(keyword)) return undefined;
    switch (keyword) {
      case '$ref':
        return this.#convertReference(value);
      case 'required':
        return [...new Set(toArray(value).map(String))].map(this.#renameKey);
      case 'properties':
      case 'dependentSchemas':
        return mapEntries(value, this.#renameKey, this.convert);
      case 'patternProperties':
        return mapEntries(value, String, this.convert);
      default:
        return SUBSCHEMA_KEYWORDS.has(keyword) ? this.convert(value) : value;
    }
  }

  /** A pointer into a renamed property or a flattened union would dangle, so its target becomes a definition. */
  #convertReference(reference: unknown): string | undefined {
    const target = resolveReference(this.root, reference);
    if (!target) return undefined;
    let name = this.#definitionNames.get(target);
    if (name === undefined) {
      name = toPropertyKey(String(reference).split('/').at(-1) ?? '');
      while (this.definitions.has(name)) name += '_';
      // Registered before it is converted, since it may refer to itself.
      this.#definitionNames.set(target, name);
      this.definitions.set(name, {});
      this.definitions.set(name, this.convert(target));
    }
    return `#/$defs/${name}`;
  }

  #renameKey = (key: string): string => {
    const renamed = toPropertyKey(key);
    if (renamed !== key) this.originalKeys.set(renamed, key);
    return renamed;
  };
}

/**
 * A provider rejects the whole request for one unsupported schema, so each is rewritten to the subset that
 * all providers accept. The result may be looser than `source`: the server still validates the arguments.
 */
export function toProviderSchema(source: JsonSchemaObject): ProviderSchema {
  const converter = new SchemaConverter(source);
  const schema = toRecord(converter.convert(flattenRoot(source)));
  const { definitions, originalKeys } = converter;
  if (definitions.size > 0) schema.$defs = Object.fromEntries(definitions);
  return { schema, originalKeys };
}

/** Restores the original keys in `args` at any depth. A renamed key ends in a hash, so none collides. */
export function restoreKeys(args: object, originalKeys: ProviderSchema['originalKeys']): object {
  const restore = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(restore);
    return isRecord(value) ? mapEntries(value, (key) => originalKeys.get(key) ?? key, restore) : value;
  };
  return originalKeys.size > 0 ? toRecord(restore(args)) : args;
}
