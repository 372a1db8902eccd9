// Checks parsed JSON against the shape that the code expects, and keeps only what it has checked.

export class ShapeError extends Error {
  /** Filled in from the inside out as the error rises. */
  path = '';
}

export type Shape<Value> = (value: unknown) => Value;

function mismatch(value: unknown, expected: string): ShapeError {
  return new ShapeError(value === undefined ? 'is missing' : `should be ${expected}`);
}

function checked<Value>(expected: string, test: (value: unknown) => boolean): Shape<Value> {
  return (value) => {
    if (!test(value)) throw mismatch(value, expected);
    return value as Value;
  };
}

function within<Value>(step: string | number, shape: Shape<Value>, value: unknown): Value {
  try {
    return shape(value);
  } catch (error) {
    if (error instanceof ShapeError) error.path = (typeof step === 'number' ? `[${step}]` : `.${step}`) + error.path;
    throw error;
  }
}

export function isObject(value: unknown): value is Readonly<Record<string, unknown>> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const text = checked<string>('text', (value) => typeof value === 'string');
export const flag = checked<boolean>('true or false', (value) => typeof value === 'boolean');
export const integer = checked<number>('a whole number', Number.isSafeInteger);
export const count = checked<number>('a count', (value) => Number.isSafeInteger(value) && Number(value) >= 0);
export const amount = checked<number>('a number, 0 or more', (value) => Number.isFinite(value) && Number(value) >= 0);

export function matching(pattern: RegExp, expected: string): Shape<string> {
  return checked(expected, (value) => typeof value === 'string' && pattern.test(value));
}

export function oneOf<const Choice>(choices: readonly Choice[]): Shape<Choice> {
  return checked(choices.join(' or '), (value) => choices.includes(value as Choice));
}

export function nullable<Value>(shape: Shape<Value>): Shape<Value | null> {
  return (value) => (value === null ? null : shape(value));
}

/** A field that may be left out, and then has the value `absent`. */
export function optional<Value, const Absent>(shape: Shape<Value>, absent: Absent): Shape<Value | Absent> {
  return (value) => (value === undefined ? absent : shape(value));
}

export function list<Item>(shape: Shape<Item>): Shape<Item[]> {
  return (value) => {
    if (!Array.isArray(value)) throw mismatch(value, 'a list');
    return value.map((item, index) => within(index, shape, item));
  };
}

export function dictionary<Item>(shape: Shape<Item>): Shape<Record<string, Item>> {
  return (value) => {
    if (!isObject(value)) throw mismatch(value, 'an object');
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, within(name, shape, item)]));
  };
}

export function record<Fields>(shapes: { readonly [Name in keyof Fields]: Shape<Fields[Name]> }): Shape<Fields> {
  const fields: [string, Shape<unknown>][] = Object.entries(shapes);
  return (value) => {
    if (!isObject(value)) throw mismatch(value, 'an object');
    const result: Record<string, unknown> = {};
    for (const [name, shape] of fields) {
      const field = within(name, shape, value[name]);
      if (field !== undefined) result[name] = field;
    }
    return result as Fields;
  };
}
