// The namespaces and classes round an entry, for C++ and Rust. Entries have no link to their parent, so the first
// question about a unit costs one pass over it.

import { lastAtOrBelow } from '../base/search';
import { Attribute, DW_TAG } from './constants';
import { Entry } from './entry';
import type { Unit } from './unit';

const MAX_NESTING = 64;
const CONTAINERS: ReadonlySet<number> = new Set([
  DW_TAG.namespace,
  DW_TAG.structure_type,
  DW_TAG.class_type,
  DW_TAG.union_type,
  DW_TAG.enumeration_type,
  DW_TAG.subprogram,
]);

interface Container {
  readonly position: number;
  readonly parent: Container | null;
  end: number;
  qualifier: string | null;
}

const containersByUnit = new WeakMap<Unit, Container[]>();

function findContainers(unit: Unit): Container[] {
  const containers: Container[] = [];
  const enclosing: (Container | null)[] = [];
  let current: Container | null = null;
  const entry = new Entry();
  for (let position = unit.rootPosition; position < unit.bytes.length; position = entry.next) {
    entry.open(unit, position);
    if (entry.tag === 0) {
      const outer = enclosing.pop() ?? null;
      if (current !== null && outer !== current) current.end = position;
      current = outer;
      continue;
    }
    entry.skip();
    if (!entry.hasChildren) continue;
    enclosing.push(current);
    if (!CONTAINERS.has(entry.tag)) continue;
    current = { position, parent: current, end: unit.bytes.length, qualifier: null };
    containers.push(current);
  }
  containersByUnit.set(unit, containers);
  return containers;
}

function containerName(entry: Entry): string {
  const name = entry.string(Attribute.name);
  if (name !== '') return name;
  return entry.tag === DW_TAG.namespace ? '(anonymous namespace)' : '(anonymous)';
}

export function containerAt(unit: Unit, position: number): Container | null {
  const containers = containersByUnit.get(unit) ?? findContainers(unit);
  let container: Container | null =
    containers[lastAtOrBelow(containers.length, (index) => containers[index].position, position - 1)] ?? null;
  while (container !== null && container.end < position) container = container.parent;
  return container;
}

/** `outer::inner::` for the entry at `position`, or nothing at the top level. Template arguments are kept. */
export function qualifierAt(unit: Unit, position: number, depth = 0): string {
  if (unit.flat) return '';
  if (depth > MAX_NESTING) throw unit.cursor.error(`names are nested more than ${MAX_NESTING} deep`, position);
  const container = containerAt(unit, position);
  if (container === null) return '';
  if (container.qualifier === null) {
    const entry = new Entry().readAt(unit, container.position);
    // A stand-in for the type of a type unit need not have its name.
    if (!entry.has(Attribute.name)) entry.followSignature();
    // A class or function that is defined outside its scope takes its name and place from its declaration.
    for (let hops = 0; hops < MAX_NESTING; hops++) {
      const declaration = entry.link(Attribute.specification) || entry.link(Attribute.abstractOrigin);
      if (!declaration) break;
      entry.follow(entry.unit, declaration);
    }
    container.qualifier = `${qualifierAt(entry.unit, entry.position, depth + 1)}${containerName(entry)}::`;
  }
  return container.qualifier;
}

const OPERATOR = /(?<![\w$])operator\s*(<=>|<<=?|>>=?|<=|>=|->\*?|<|>)/y;

/** `std::vector<int>::push_back` becomes `std::vector::push_back`, so that instances add up under their template. */
export function withoutTemplateArguments(name: string): string {
  if (!name.includes('<')) return name;
  let result = '';
  let depth = 0;
  for (let at = 0; at < name.length; at++) {
    OPERATOR.lastIndex = at;
    const operator = name[at] === 'o' ? OPERATOR.exec(name)?.[0] : undefined;
    if (operator !== undefined) {
      if (depth === 0) result += operator;
      at += operator.length - 1;
    } else if (name[at] === '<') {
      // A name that is all brackets, such as GCC's `<lambda(int)>`, would otherwise vanish.
      if (depth++ === 0 && (result === '' || result.endsWith('::')))
        result += /^<(\w+)/.exec(name.slice(at, at + 32))?.[1] ?? '(anonymous)';
    } else if (name[at] === '>' && depth > 0 && name[at - 1] !== '-') depth--;
    else if (depth === 0) result += name[at];
  }
  return result.replace(/ +(?=::|$)/g, '');
}
