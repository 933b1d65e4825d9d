import { DevalueError, parse, stringify } from 'devalue';

/** Conversions of custom types, by type name. A reducer returns a falsy value for other types. */
type Converters = Record<string, (value: never) => unknown>;

type ErrorFields = Record<string, unknown> & { name: string; message: string };

/** Errors of HTTP and database clients reference sockets, so only properties that hold data are kept. */
function reduceError(value: unknown): ErrorFields | false {
  if (!Error.isError(value)) return false;
  const { name, message, stack, cause } = value;
  const properties = Object.entries({ cause, ...value }).filter(
    ([, property]) => property !== undefined && isSerializable(property, value),
  );
  return { ...Object.fromEntries(properties), name, message, stack };
}

/** As a `Uint8Array` it would lose its methods, and be stored with the whole pool that it was allocated from. */
const reduceBuffer = (value: unknown) => Buffer.isBuffer(value) && [value.toString('base64')];

const reviveBuffer = ([base64]: [string]) => Buffer.from(base64, 'base64');

const BUILTIN_ERRORS = [TypeError, RangeError, SyntaxError, ReferenceError, URIError];

function reviveError({ name, message, stack, ...properties }: ErrorFields): Error {
  const error = new (BUILTIN_ERRORS.find((type) => type.name === name) ?? Error)(message);
  if (error.name !== name) error.name = name;
  return Object.assign(error, { stack }, properties);
}

/** False also if `property` refers back to `owner`, since an error cannot be revived before its properties. */
function isSerializable(property: unknown, owner: Error): boolean {
  const reduceNestedError = (value: unknown) => {
    if (value === owner) throw new TypeError('The error refers to itself.');
    return Error.isError(value) && Object.values({ cause: value.cause, ...value }).filter(Error.isError);
  };
  try {
    stringify(property, { Error: reduceNestedError });
    return true;
  } catch {
    return false;
  }
}

/** Keeps `Date`, `Map`, `Set`, `Error`, `BigInt`, `undefined` and cycles. Throws for a value that it cannot keep. */
export function serialize(value: unknown, reducers?: Converters): string {
  try {
    return stringify(value, { Error: reduceError, Buffer: reduceBuffer, ...reducers });
  } catch (error) {
    if (!(error instanceof DevalueError)) throw error;
    const type = (error.value as object | null)?.constructor?.name ?? typeof error.value;
    throw new TypeError(
      `${error.path.replace(/^\./, '') || 'The value'} is of type ${type}, which cannot be stored (${error.message}). Use plain objects, arrays, primitives, Date, Map, Set, URL, Error or typed arrays.`,
      { cause: error },
    );
  }
}

export const deserialize = <Value>(text: string, revivers?: Converters): Value =>
  parse(text, { Error: reviveError, Buffer: reviveBuffer, ...revivers }) as Value;

function toJsonField(value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  if (Error.isError(value)) return { name: value.name, message: value.message };
  if (value instanceof Set) return [...value];
  if (value instanceof Map)
    return value.keys().every((key) => typeof key === 'string') ? Object.fromEntries(value) : [...value];
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || prototype === Object.prototype
    ? value
    : `[${(prototype.constructor as { name: string } | undefined)?.name ?? 'Object'}]`;
}

/** JSON for display, which cannot be converted back. A cycle or a class instance becomes a label. */
export function toJsonText(root: unknown): string {
  const ancestors: { value: unknown; field: unknown }[] = [];
  return (
    JSON.stringify(root ?? null, function (this: Record<string, unknown>, key, converted: unknown) {
      // The `toJSON` of an HTTP client's error includes the request's headers, and that of a Buffer every byte.
      const original = this[key];
      const value = Error.isError(original) || ArrayBuffer.isView(original) ? original : converted;
      const field = toJsonField(value);
      if (typeof field !== 'object' || field === null) return field;
      ancestors.length = ancestors.findLastIndex((ancestor) => ancestor.field === this) + 1;
      if (ancestors.some((ancestor) => ancestor.value === value)) return '[Circular]';
      ancestors.push({ value, field });
      return field;
    }) ?? 'null'
  );
}

/** User code can throw any value. */
export const describeError = (error: unknown): string =>
  Error.isError(error) ? error.message || error.name : typeof error === 'string' ? error : toJsonText(error);
