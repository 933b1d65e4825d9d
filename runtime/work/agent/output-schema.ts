import { createRequire } from 'node:module';
import { createContext, Script } from 'node:vm';
import type { Ajv, ErrorObject, Options, ValidateFunction } from 'ajv';
import type { FormatsPlugin } from 'ajv-formats';
import { parseJson } from '../../lib/json.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { truncate } from '../../lib/text.ts';

export type JsonSchema = Record<string, unknown>;

/** The answer's JSON text, or else why the answer does not satisfy the schema. */
export type OutputCheck = { result: string } | { error: string };

const MAX_SCHEMA_CHARACTERS = 100_000;
const MAX_CACHED_VALIDATORS = 256;
const MAX_REPORTED_ERRORS = 10;
const VALIDATION_TIMEOUT_MS = 1000;
const AJV_OPTIONS: Options = {
  strict: false,
  strictNumbers: true,
  ownProperties: true,
  multipleOfPrecision: 9,
  allErrors: true,
  logger: false,
};
const FENCED_BLOCK = /^```(?:json)?[ \t]*\r?\n(.*?)\r?\n```[ \t]*$/gims;

/** Ajv's module for each dialect, by a substring of its `$schema` URI. The first is the default. */
const DIALECT_MODULES = {
  '2020-12': 'ajv/dist/2020.js',
  '2019-09': 'ajv/dist/2019.js',
  'draft-07': 'ajv',
};

// Ajv is loaded on first use, which keeps it out of start-up.
const require = createRequire(import.meta.url);
const createAjv = (module: string, options?: Options): Ajv =>
  new (require(module) as typeof Ajv)({ ...AJV_OPTIONS, ...options });

const metaValidators = new Map<string, Ajv>();
const validators = new Map<string, ValidateFunction>();

function compileSchema({ $schema = '2020-12', $async, ...schema }: JsonSchema): ValidateFunction {
  const [, module] = Object.entries(DIALECT_MODULES).find(([name]) => String($schema).includes(name)) ?? [];
  if (!module) throw new Error(`$schema must be one of ${Object.keys(DIALECT_MODULES).join(', ')}`);
  const metaValidator = metaValidators.getOrInsertComputed(module, createAjv);
  if (!metaValidator.validateSchema(schema)) throw new Error(describeErrors(metaValidator.errors, 1));
  // An instance registers every `$id` that it compiles, so each schema gets its own.
  const ajv = createAjv(module, { meta: false, validateSchema: false });
  return (require('ajv-formats') as FormatsPlugin)(ajv).compile(schema);
}

/** Throws a Refusal that names the cause if `schema` is not a usable JSON Schema. */
export function getValidator(schema: JsonSchema, schemaName = 'output_schema'): ValidateFunction {
  try {
    const text = JSON.stringify(schema);
    if (text.length > MAX_SCHEMA_CHARACTERS)
      throw new Error(`it has ${text.length} characters, and the limit is ${MAX_SCHEMA_CHARACTERS}`);
    if (validators.size > MAX_CACHED_VALIDATORS) validators.clear();
    return validators.getOrInsertComputed(text, () => compileSchema(schema));
  } catch (error) {
    throw new Refusal('invalid', `${schemaName} is not a usable JSON Schema: ${getErrorMessage(error)}.`);
  }
}

function describeErrors(errors: ErrorObject[] | null | undefined, limit: number): string {
  const lines = (errors ?? []).slice(0, limit).map(({ instancePath, message, params }) => {
    const detail: unknown = params.additionalProperty ?? params.allowedValues ?? params.allowedValue;
    const suffix = detail === undefined ? '' : ` (${JSON.stringify(detail)})`;
    return truncate(`${instancePath || 'the value'} ${message}${suffix}`, 300);
  });
  return lines.join('; ');
}

const CALL_CALLBACK = new Script('callback()');
let timeoutContext: object | undefined;

/** A client's `pattern` or recursive `$ref` can take exponential time, and `vm` can interrupt that. */
function runWithTimeout<Value>(callback: () => Value): Value {
  const context = Object.assign((timeoutContext ??= createContext()), { callback });
  return CALL_CALLBACK.runInContext(context, { timeout: VALIDATION_TIMEOUT_MS }) as Value;
}

/** Models that cannot be constrained often put the value in a Markdown code block. */
function extractJson(answer: string): string {
  if (parseJson(answer) !== undefined) return answer.trim();
  const blocks = [...answer.matchAll(FENCED_BLOCK)];
  return (blocks.length === 1 && blocks[0]?.[1]?.trim()) || answer;
}

export function checkOutput(schema: JsonSchema, answer: string): OutputCheck {
  const validate = getValidator(schema);
  try {
    return runWithTimeout(() => {
      const json = extractJson(answer);
      return validate(JSON.parse(json))
        ? { result: json }
        : { error: describeErrors(validate.errors, MAX_REPORTED_ERRORS) };
    });
  } catch (error) {
    const cause = error instanceof SyntaxError ? 'it is not valid JSON' : 'it could not be validated';
    return { error: `${cause} (${(error as Error).message})` };
  }
}

/** An integer outside the safe range becomes `JSON.rawJSON`, so that it is serialised without rounding. */
export const parseOutput = (json: string): unknown =>
  JSON.parse(json, (_key, value: unknown, context?: { source?: string }) =>
    typeof value === 'number' &&
    Math.abs(value) > Number.MAX_SAFE_INTEGER &&
    /^-?\d+$/.test(context?.source ?? '')
      ? (JSON as JSON & { rawJSON(text?: string): unknown }).rawJSON(context?.source)
      : value,
  );

/** The part of the system prompt that asks for structured output. */
export const describeOutputSchema = (schema: JsonSchema): string =>
  `When your work is done, your final reply must be one JSON value and nothing else. It must satisfy this JSON Schema:\n${JSON.stringify(schema)}`;
