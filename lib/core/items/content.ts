import { hash } from 'node:crypto';
import { plainDecimal } from './exact-number.ts';
import { getOwn, RESERVED, type Attribute, type Item } from './item.ts';

const DIGEST_LENGTH = 22;
const CAS_HEX_DIGITS = 16;

/** Identifies an item's content. The order of its attributes and its own-write mark make no difference. */
export function contentHash(item: Item | undefined): string {
  return item ? digest(canonicalFields(withoutMark(item))) : 'absent';
}

/** A short digest that is safe in keys, names and URLs. */
export function digest(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, DIGEST_LENGTH);
}

/** Couchbase's CAS, an unsigned 64-bit decimal. It is made from the content, so it works on any writer's items. */
export function casOf(item: Item): string {
  const hex = hash('sha256', contentHash(item), 'hex').slice(0, CAS_HEX_DIGITS);
  return BigInt(`0x${hex}`).toString();
}

export function sameContent(a: Item | undefined, b: Item | undefined): boolean {
  return a && b ? sameFields(withoutMark(a), withoutMark(b)) : a === b;
}

export function sameAttribute(a: Attribute | undefined, b: Attribute | undefined): boolean {
  if (!a || !b) return a === b;
  if (a.S !== undefined) return a.S === b.S;
  return a.M && b.M ? sameFields(a.M, b.M) : canonical(a) === canonical(b);
}

/** The names of the attributes that only one of the items has, or in which the two differ. */
export function changedAttributes(before: Item, after: Item): string[] {
  const names = new Set([...Object.keys(after), ...Object.keys(before)]);
  return Array.from(names).filter((name) => !sameAttribute(getOwn(before, name), getOwn(after, name)));
}

function sameFields(a: Item, b: Item): boolean {
  const names = Object.keys(a);
  return (
    names.length === Object.keys(b).length && names.every((name) => sameAttribute(a[name], getOwn(b, name)))
  );
}

/** The item without its own-write mark. The reserved attribute goes too if only the format version is left in it. */
export function withoutMark(item: Item): Item {
  const reserved = item[RESERVED]?.M;
  if (!reserved?.['mark']) return item;
  const { [RESERVED]: _reserved, ...fields } = item;
  const { mark: _mark, ...rest } = reserved;
  const holdsMore = Object.keys(rest).some((name) => name !== 'v');
  return holdsMore ? { ...fields, [RESERVED]: { M: rest } } : fields;
}

/** One text for each content. Stored marks and undo logs hold hashes of this text, so it must never change. */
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
  if (attribute.BOOL !== undefined) return attribute.BOOL ? 'T' : 'F';
  return '_';
}
