import { hash } from 'node:crypto';
import { plainDecimal } from './exact-number.ts';
import { getOwn, RESERVED, type Attribute, type Item } from './item.ts';

/** Identifies what an item holds, whatever the order of its attributes and whoever wrote it last. */
export function contentHash(item: Item | undefined): string {
  return item ? digest(canonicalFields(withoutMark(item))) : 'absent';
}

/** A short digest that is safe in keys, names and URLs. */
export function digest(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, 22);
}

/** Couchbase's CAS: an unsigned 64-bit decimal. Made from the content, it works on any writer's items. */
export function casOf(item: Item): string {
  return BigInt(`0x${hash('sha256', contentHash(item), 'hex').slice(0, 16)}`).toString();
}

export function sameContent(a: Item | undefined, b: Item | undefined): boolean {
  return a && b ? sameFields(withoutMark(a), withoutMark(b)) : a === b;
}

export function sameAttribute(a: Attribute | undefined, b: Attribute | undefined): boolean {
  if (!a || !b) return a === b;
  if (a.S !== undefined) return a.S === b.S;
  return a.M && b.M ? sameFields(a.M, b.M) : canonical(a) === canonical(b);
}

function sameFields(a: Item, b: Item): boolean {
  const names = Object.keys(a);
  return (
    names.length === Object.keys(b).length && names.every((name) => sameAttribute(a[name], getOwn(b, name)))
  );
}

export function withoutMark(item: Item): Item {
  if (!item[RESERVED]?.M?.['mark']) return item;
  const { [RESERVED]: reserved, ...fields } = item;
  const { mark: _mark, ...rest } = reserved!.M!;
  return Object.keys(rest).some((name) => name !== 'v') ? { ...fields, [RESERVED]: { M: rest } } : fields;
}

function canonicalFields(item: Item): string {
  let text = '{';
  for (const name of Object.keys(item).sort()) text += `${name.length}:${name}${canonical(item[name]!)}`;
  return `${text}}`;
}

function canonical(attribute: Attribute): string {
  if (attribute.S !== undefined) return `S${attribute.S.length}:${attribute.S}`;
  if (attribute.N !== undefined) return `N${plainDecimal(attribute.N)};`;
  if (attribute.M !== undefined) return canonicalFields(attribute.M);
  if (attribute.L !== undefined) return `[${attribute.L.map(canonical).join('')}]`;
  if (attribute.SS !== undefined) return `s${JSON.stringify(attribute.SS.toSorted())}`;
  if (attribute.NS !== undefined) return `n${attribute.NS.map(plainDecimal).sort().join()};`;
  if (attribute.BS !== undefined) return `b${attribute.BS.toSorted().join()};`;
  if (attribute.B !== undefined) return `B${attribute.B};`;
  return attribute.BOOL === undefined ? '_' : attribute.BOOL ? 'T' : 'F';
}
