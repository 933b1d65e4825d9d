import { isRecord, parseJson } from './json.ts';

/* Converts between a question's JSON Schema and the text that a person reads and types. */

type Schema = Record<string, unknown>;

const BOOLEAN_WORDS = new Map([
  ...['yes', 'y', 'true'].map((word) => [word, true] as const),
  ...['no', 'n', 'false'].map((word) => [word, false] as const),
]);

export const formatAnswer = (value: unknown): string =>
  typeof value === 'string' ? value : JSON.stringify(value);

const isText = ({ type }: Schema) =>
  [type]
    .flat()
    .filter((name) => name !== 'null')
    .join() === 'string';

const getOptions = (schema: Schema): unknown[] => (Array.isArray(schema.enum) ? schema.enum : []);

/** Options are selected by position only if no option could be mistaken for a position. */
const areNumbered = (options: unknown[]) => !options.some((option) => /^\d+$/.test(formatAnswer(option)));

/** Returns an object's only property, or its only required one, which can be answered without its name. */
function getMainProperty({ type, properties, required }: Schema): [name: string, schema: Schema] | undefined {
  if (type !== 'object' || !isRecord(properties)) return undefined;
  const names: unknown[] =
    Array.isArray(required) && required.length > 0 ? required : Object.keys(properties);
  const name = String(names[0]);
  const schema = properties[name];
  return names.length === 1 && isRecord(schema) ? [name, schema] : undefined;
}

function findOption(options: unknown[], text: string): unknown {
  const labels = options.map(formatAnswer);
  const index = labels.includes(text)
    ? labels.indexOf(text)
    : labels.findIndex((label) => label.toLowerCase() === text.toLowerCase());
  if (index >= 0) return options[index];
  return /^\d+$/.test(text) && areNumbered(options) ? options[Number(text) - 1] : undefined;
}

/** Returns the value that `input` stands for. Input that fits no form is left for validation to reject. */
export function parseAnswer(schema: Schema, input: string): unknown {
  const text = input.trim();
  const options = getOptions(schema);
  const option = findOption(options, text);
  if (option !== undefined) return option;
  if (isText(schema) && options.length === 0) return text;
  if (schema.type === 'boolean') return BOOLEAN_WORDS.get(text.toLowerCase()) ?? text;
  const json = parseJson(text);
  const property = getMainProperty(schema);
  if (property && !(isRecord(json) && Object.hasOwn(json, property[0])))
    return { [property[0]]: parseAnswer(property[1], text) };
  return json === undefined ? text : json;
}

/** A short notation of the values that `schema` allows, such as `{"ship": true | false, "note"?: string}`. */
function formatShape(schema: unknown): string {
  if (!isRecord(schema)) return 'any';
  const { type, properties, required, items, anyOf = schema.oneOf } = schema;
  const options = 'const' in schema ? [schema.const] : getOptions(schema);
  if (options.length > 0) return options.map((option) => JSON.stringify(option)).join(' | ');
  if (Array.isArray(anyOf)) return anyOf.map(formatShape).join(' | ');
  if (type === 'boolean') return 'true | false';
  if (type === 'array') return `[${formatShape(items)}, ...]`;
  if (!isRecord(properties)) return [type ?? 'any'].flat().join(' | ');
  const fields = Object.entries(properties).map(([name, property]) => {
    const isRequired = Array.isArray(required) && required.includes(name);
    return `${JSON.stringify(name)}${isRequired ? '' : '?'}: ${formatShape(property)}`;
  });
  return `{${fields.join(', ')}}`;
}

/** The lines that tell a person what `parseAnswer` accepts. Empty for free text. */
export function describeAnswer(schema: Schema): string[] {
  const options = getOptions(schema);
  if (options.length > 0) {
    const isNumbered = areNumbered(options);
    return options.map((option, index) => `${isNumbered ? `${index + 1}.` : '-'} ${formatAnswer(option)}`);
  }
  if (isText(schema)) return [];
  if (schema.type === 'boolean') return ['Answer yes or no.'];
  if (schema.type === 'number') return ['Answer with a number.'];
  if (schema.type === 'integer') return ['Answer with a whole number.'];
  const property = getMainProperty(schema);
  if (!property) return [`Answer in JSON: ${formatShape(schema)}`];
  const hasOthers = Object.keys(schema.properties as Schema).length > 1;
  return [...describeAnswer(property[1]), ...(hasOthers ? [`Or in JSON: ${formatShape(schema)}`] : [])];
}
