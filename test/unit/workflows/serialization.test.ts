import { expect, test } from 'vitest';
import { deserialize, serialize, toJsonText } from '../../../runtime/work/workflow/serialization.ts';

function createValue() {
  const error = Object.assign(new RangeError('too high'), { stack: 'stack', code: 7 });
  const value = {
    date: new Date(0),
    map: new Map([['key', new Set([1n])]]),
    url: new URL('https://example.com/'),
    bytes: new Uint8Array([1, 2]),
    numbers: [NaN, -0, Infinity, undefined],
    error,
  };
  return Object.assign(value, { self: value });
}

// Snapshots are stored in this format, so every later release must read it.
const STORED = String.raw`[{"date":1,"map":2,"url":6,"bytes":7,"numbers":9,"error":10,"self":0},["Date","1970-01-01T00:00:00.000Z"],["Map",3,4],"key",["Set",5],["BigInt","1"],["URL","https://example.com/"],["Uint8Array",8],["ArrayBuffer","AQI="],[-3,-6,-4,-1],["Error",11],{"code":12,"name":13,"message":14,"stack":15},7,"RangeError","too high","stack"]`;

test('the stored format is read and written unchanged', () => {
  expect(deserialize(STORED)).toEqual(createValue());
  expect(serialize(createValue())).toBe(STORED);
});

test('an error keeps its cause and its data, and drops what cannot be stored', () => {
  const cause = new TypeError('refused');
  const error = Object.assign(new Error('failed', { cause }), {
    socket: new AbortController(),
    results: [{ reason: new Error('inner') }],
  });
  Object.assign(cause, { outer: error });
  error.request = { error };
  const restored = deserialize(serialize({ error })).error;
  expect(restored.message).toBe('failed');
  expect(restored.results[0].reason.message).toBe('inner');
  expect(restored).not.toHaveProperty('socket');
  expect(
    deserialize(serialize(new Error('failed', { cause: new TypeError('refused') }))).cause,
  ).toBeInstanceOf(TypeError);
});

test('the display form is JSON for any value', () => {
  const shared = { id: 1 };
  expect(JSON.parse(toJsonText(Object.assign(createValue(), { shared: [shared, shared] })))).toEqual({
    date: '1970-01-01T00:00:00.000Z',
    map: { key: ['1'] },
    url: 'https://example.com/',
    bytes: '[Uint8Array]',
    numbers: [null, 0, null, null],
    error: { name: 'RangeError', message: 'too high' },
    self: '[Circular]',
    shared: [shared, shared],
  });
});

test('a Buffer is restored as a Buffer, and is stored without the rest of its pool', () => {
  const text = serialize([Buffer.from('hi'), Buffer.alloc(0)]);
  expect(text.length).toBeLessThan(100);
  expect(deserialize(text).map(String)).toEqual(['hi', '']);
});
