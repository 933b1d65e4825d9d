import { humanize } from './format.ts';

type JsonSchema = Record<string, unknown>;

interface Option {
  label: string;
  value: unknown;
}

/** One control of a form, or a group of controls. */
export interface SchemaField {
  /** `json` is the control for every schema that has no other. */
  control: 'group' | 'constant' | 'choice' | 'choices' | 'number' | 'text' | 'json';
  label: string;
  hint: string | undefined;
  isRequired: boolean;
  /** True if an empty control means null. */
  isNullable: boolean;
  options: Option[];
  properties: [name: string, field: SchemaField][];
  /** The user's input: the text of the control, or the indexes of the selected options. */
  text: string;
  selected: number[];
}

const BOOLEAN_OPTIONS = [
  { label: 'Yes', value: true },
  { label: 'No', value: false },
];

const toSchema = (value: unknown): JsonSchema => (value instanceof Object ? (value as JsonSchema) : {});
const toArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const formatValue = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value));

/** Returns the other member of a union of one type and null. */
function unwrapNullable({ anyOf, ...schema }: JsonSchema): JsonSchema | undefined {
  const members = [...toArray(anyOf).map(toSchema), ...toArray(schema.type).map((type) => ({ type }))];
  const others = members.filter(({ type }) => type !== 'null');
  return members.length === 2 && others.length === 1 ? { ...schema, ...others[0] } : undefined;
}

function listOptions(schema: JsonSchema): Option[] {
  if (schema.type === 'boolean' && !('const' in schema)) return BOOLEAN_OPTIONS;
  const values = 'const' in schema ? [schema.const] : toArray(schema.enum);
  return values.map((value) => ({ label: formatValue(value), value }));
}

function selectControl(schema: JsonSchema, options: Option[]): SchemaField['control'] {
  if (options.length > 0)
    return schema.type === 'array' ? 'choices' : 'const' in schema ? 'constant' : 'choice';
  if (schema.type === 'string') return 'text';
  if (schema.type === 'number' || schema.type === 'integer') return 'number';
  return schema.type === 'object' && schema.properties ? 'group' : 'json';
}

/** Builds the form for `declared`, filled with its defaults. */
export function createField(declared: JsonSchema, label: string, isRequired = true): SchemaField {
  const schema = unwrapNullable(declared) ?? declared;
  const options = listOptions(schema.type === 'array' ? toSchema(schema.items) : schema);
  const control = selectControl(schema, options);
  const defaults = control === 'choices' ? toArray(schema.default) : [schema.default];
  const formatDefault = control === 'json' ? JSON.stringify : formatValue;
  return {
    control,
    label: typeof schema.title === 'string' ? schema.title : label,
    hint: typeof schema.description === 'string' ? schema.description : undefined,
    isRequired,
    isNullable: schema !== declared,
    options,
    properties: Object.entries(toSchema(schema.properties)).map(([name, property]) => [
      name,
      createField(toSchema(property), humanize(name), toArray(schema.required).includes(name)),
    ]),
    text: schema.default == null || control === 'group' ? '' : formatDefault(schema.default),
    selected: options.flatMap(({ value }, index) => (defaults.includes(value) ? [index] : [])),
  };
}

function isEmpty({ control, options, text, selected, properties }: SchemaField): boolean {
  if (control === 'group') return properties.every(([, field]) => isEmpty(field));
  return options.length > 0 ? selected.length === 0 : text.trim() === '';
}

/** Returns the value that the user entered. Throws an error that names a missing or malformed field. */
export function readField(field: SchemaField): unknown {
  const { control, label, options, text } = field;
  if (isEmpty(field)) {
    if (!field.isRequired) return undefined;
    if (field.isNullable) return null;
    if (['choice', 'number', 'text', 'json'].includes(control)) throw new Error(`${label} is required.`);
  }
  const values = options.filter((_, index) => field.selected.includes(index)).map(({ value }) => value);
  switch (control) {
    case 'group':
      return Object.fromEntries(field.properties.map(([name, property]) => [name, readField(property)]));
    case 'constant':
      return options[0]?.value;
    case 'choice':
      return values[0];
    case 'choices':
      return values;
    case 'text':
      return text;
    case 'number':
      if (Number.isFinite(Number(text))) return Number(text);
      throw new Error(`${label} must be a number.`);
    case 'json':
      try {
        return JSON.parse(text);
      } catch (cause) {
        throw new Error(`${label} is not valid JSON: ${(cause as Error).message}`, { cause });
      }
  }
}
