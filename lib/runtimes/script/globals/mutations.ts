import { sameAttribute } from '../../../core/items/content.ts';
import { encode } from '../../../core/items/encoder.ts';
import type { Place } from './paths.ts';

type Mutation = (place: Place, value: unknown, createPath: boolean) => void;

/** What each `MutateInSpec` does at its place. They throw `PathError`. */
export const mutations: Readonly<Record<string, Mutation>> = {
  insert(place, value) {
    if (field(place).value !== undefined) throw place.error('PATH_EXISTS');
    place.value = value;
  },
  upsert(place, value) {
    field(place).value = value;
  },
  replace(place, value) {
    existing(place).value = value;
  },
  remove(place) {
    existing(place).remove();
  },
  arrayAppend(place, value, createPath) {
    array(place, createPath).push(value);
  },
  arrayPrepend(place, value, createPath) {
    array(place, createPath).unshift(value);
  },
  arrayInsert(place, value) {
    const { element } = place;
    if (!element || element.index < 0) throw place.error('PATH_INVALID');
    if (element.index > element.array.length) throw place.error('PATH_NOT_FOUND');
    element.array.splice(element.index, 0, value);
  },
  arrayAddUnique(place, value, createPath) {
    const members = array(place, createPath);
    const added = encode(value)!;
    // As in Couchbase, an object or an array cannot be added this way.
    if (added.M ?? added.L) throw place.error('VALUE_INVALID');
    if (members.some((member) => sameAttribute(encode(member), added))) throw place.error('PATH_EXISTS');
    members.push(value);
  },
};

/** Throws unless the place is a field of an object. */
function field(place: Place): Place {
  if (place.element || place.path === '') throw place.error('PATH_INVALID');
  return place;
}

/** Throws unless the place is inside the document and holds a value. */
function existing(place: Place): Place {
  if (place.path === '') throw place.error('PATH_INVALID');
  if (place.value === undefined) throw place.error('PATH_NOT_FOUND');
  return place;
}

/** The array at the place. With `create`, a missing field becomes an empty array. */
function array(place: Place, create: boolean): unknown[] {
  if (place.value === undefined && create && !place.element) place.value = [];
  if (!Array.isArray(place.value))
    throw place.error(place.value === undefined ? 'PATH_NOT_FOUND' : 'PATH_MISMATCH');
  return place.value;
}
