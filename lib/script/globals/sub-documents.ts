import { metadataOf, toDocument, xattrsOf } from '../../items/documents.ts';
import type { Item } from '../../items/item.ts';
import { decode, encode, scriptDialect } from '../../items/values.ts';
import { EventingError } from './errors.ts';
import { PathError, Place } from './paths.ts';
import { keyNotFound, refused, succeeded, type Result } from './results.ts';
import type { Scope } from './scope.ts';
import { Target } from './target.ts';

interface SpecOptions {
  readonly create_path?: boolean;
  readonly xattrs?: boolean;
}

class Spec {
  constructor(
    readonly operation: string,
    readonly path: string,
    readonly value: unknown,
    readonly options: SpecOptions,
  ) {
    if (typeof path !== 'string') throw new EventingError(`${operation}: the path must be a string.`);
  }
}

const mutations: Record<string, (place: Place, value: unknown, create: boolean) => void> = {
  insert(place, value) {
    if (field(place).value !== undefined) throw place.error('PATH_EXISTS');
    place.value = value;
  },
  upsert: (place, value) => void (field(place).value = value),
  replace: (place, value) => void (existing(place).value = value),
  remove: (place) => existing(place).remove(),
  arrayAppend: (place, value, create) => void array(place, create).push(value),
  arrayPrepend: (place, value, create) => void array(place, create).unshift(value),
  arrayInsert(place, value) {
    const { element } = place;
    if (!element || element.index < 0) throw place.error('PATH_INVALID');
    if (element.index > element.array.length) throw place.error('PATH_NOT_FOUND');
    element.array.splice(element.index, 0, value);
  },
  arrayAddUnique(place, value, create) {
    if (typeof value === 'object' && value !== null) throw place.error('VALUE_INVALID');
    if (array(place, create).includes(value)) throw place.error('PATH_EXISTS');
    array(place, create).push(value);
  },
};

function field(place: Place): Place {
  if (place.element || place.path === '') throw place.error('PATH_INVALID');
  return place;
}

function existing(place: Place): Place {
  if (place.path === '') throw place.error('PATH_INVALID');
  if (place.value === undefined) throw place.error('PATH_NOT_FOUND');
  return place;
}

function array(place: Place, create: boolean): unknown[] {
  if (place.value === undefined && create && !place.element) place.value = [];
  if (!Array.isArray(place.value))
    throw place.error(place.value === undefined ? 'PATH_NOT_FOUND' : 'PATH_MISMATCH');
  return place.value;
}

/** `couchbase.mutateIn` and `lookupIn`, with their specs. */
export function subDocumentOperations(scope: Scope): Record<string, (...args: never[]) => unknown> {
  return {
    mutateIn(binding: unknown, meta: unknown, specs: unknown, options?: unknown): Result {
      const target = new Target(scope, 'mutateIn', 'rw', binding, meta);
      const list = checked('mutateIn', specs, ({ operation }) => Object.hasOwn(mutations, operation));
      return target.modify(options, (item) => {
        try {
          return { next: mutate(target, item, list) };
        } catch (error) {
          if (!(error instanceof PathError)) throw error;
          return refused(`LCB_ERR_SUBDOC_${error.reason}`, error.message, {
            [error.reason.toLowerCase()]: true,
          });
        }
      });
    },

    lookupIn(binding: unknown, meta: unknown, specs: unknown): Result {
      const target = new Target(scope, 'lookupIn', 'r', binding, meta);
      const list = checked('lookupIn', specs, ({ operation }) => operation === 'get');
      const item = target.read();
      if (!item) return keyNotFound();
      const roots = rootsOf(target, item);
      return {
        ...succeeded(target.table, target.id, item),
        doc: list.map((spec) => lookUp(roots[spec.options.xattrs ? 'xattrs' : 'document'], spec)),
      };
    },
  };
}

export const MutateInSpec = Object.fromEntries(
  Object.keys(mutations).map((operation) => [
    operation,
    (path: string, ...rest: unknown[]): Spec => {
      const [value, options] = operation === 'remove' ? [null, rest[0]] : rest;
      return new Spec(operation, path, value, options ?? {});
    },
  ]),
);

export const LookupInSpec = {
  get: (path: string, options?: SpecOptions): Spec => new Spec('get', path, null, options ?? {}),
};

function checked(caller: string, specs: unknown, fits: (spec: Spec) => boolean): Spec[] {
  if (Array.isArray(specs) && specs.length > 0 && specs.every((spec) => spec instanceof Spec && fits(spec)))
    return specs as Spec[];
  throw new EventingError(
    `couchbase.${caller}: the third argument must be an array of couchbase.${caller === 'mutateIn' ? 'MutateIn' : 'LookupIn'}Spec values.`,
  );
}

function rootsOf({ table }: Target, item: Item): Record<'document' | 'xattrs', { value: unknown }> {
  return {
    document: { value: toDocument(table.schema, item, scriptDialect) },
    xattrs: { value: xattrsOf(item, scriptDialect) },
  };
}

function mutate(target: Target, item: Item, specs: Spec[]): Item {
  const { table, id } = target;
  const roots = rootsOf(target, item);
  for (const { operation, path, value, options } of specs) {
    const encoded = encode(value);
    if (!encoded) throw new EventingError(`MutateInSpec.${operation}: the value must be JSON.`);
    const create = options.create_path !== false && operation !== 'replace' && operation !== 'remove';
    // A copy, so that a later spec cannot change the script's own value.
    mutations[operation]!(
      new Place(roots[options.xattrs ? 'xattrs' : 'document'], path, create),
      decode(encoded, scriptDialect),
      create,
    );
  }
  const expiry = target.expiry ?? metadataOf(table.schema, item, scriptDialect).expiry;
  return table.item(id, roots.document.value, {
    expiry,
    xattrs: roots.xattrs.value as Record<string, unknown>,
  });
}

function lookUp(root: { value: unknown }, { path }: Spec): { value?: unknown; success: boolean } {
  try {
    const { value } = new Place(root, path);
    return value === undefined ? { success: false } : { value, success: true };
  } catch (error) {
    if (error instanceof PathError) return { success: false };
    throw error;
  }
}
