import { toDocument, xattrsOf } from '../../../core/items/documents.ts';
import type { Attribute, Item } from '../../../core/items/item.ts';
import { encode } from '../../../core/items/encoder.ts';
import { decode, scriptCodec } from '../../../core/items/values.ts';
import type { Functions, SubDocumentOperationName } from '../members.ts';
import { api, KVError } from './errors.ts';
import { mutations } from './mutations.ts';
import { PathError, Place } from './paths.ts';
import { refused, succeeded, type Refused, type Result } from './results.ts';
import type { RealmView } from './realm-view.ts';
import { ItemTarget } from './target.ts';

interface SpecOptions {
  readonly create_path?: boolean;
  readonly xattrs?: boolean;
}

/** One step of `mutateIn` or `lookupIn`. It is plain data, as in Couchbase, so that a script can keep it in a timer's context. */
interface Spec {
  readonly operation: string;
  readonly path: string;
  /** Encoded when the spec is made, so that later changes to the script's object do not affect it. */
  readonly value?: Attribute;
  readonly options?: SpecOptions;
}

/** The two values that a path can start from. Each is boxed, so that the empty path has a place too. */
type Roots = Record<'document' | 'xattrs', { value: unknown }>;

/** `couchbase.mutateIn` and `lookupIn`. */
export function subDocumentOperations(realm: RealmView): Functions<SubDocumentOperationName> {
  return {
    mutateIn(binding: unknown, meta: unknown, specs: unknown, options?: unknown): Result | { success: true } {
      if (!specs) return { success: true };
      const target = new ItemTarget(realm, 'mutateIn', 'rw', binding, meta, options);
      const list = checked(target, specs, 'MutateInSpec');
      const empty = list.find(({ value }) => !value);
      if (empty) throw new KVError(`MutateInSpec.${empty.operation}: the value must be JSON.`);
      return target.modify((item) => mutate(target, item, list));
    },

    lookupIn(binding: unknown, meta: unknown, specs: unknown): Result | { success: true } {
      if (!specs) return { success: true };
      const target = new ItemTarget(realm, 'lookupIn', 'r', binding, meta);
      const list = checked(target, specs, 'LookupInSpec');
      const item = target.read();
      if (!item) return refused('key_not_found');
      const roots = rootsOf(target, item);
      return { ...succeeded(target.table, target.id, item), doc: list.map((spec) => lookUp(roots, spec)) };
    },
  };
}

/** `couchbase.MutateInSpec` and `couchbase.LookupInSpec`. */
export const specMakers = {
  MutateInSpec: Object.fromEntries(
    Object.keys(mutations).map((operation) => [
      operation,
      api((path: string, ...rest: unknown[]): Spec => {
        // `remove` takes no value, so its options come one argument earlier.
        const args = operation === 'remove' ? [null, ...rest] : rest;
        const [value, options] = args;
        return { operation, path, value: encode(value), options: options as SpecOptions };
      }),
    ]),
  ),
  LookupInSpec: { get: (path: string, options?: SpecOptions): Spec => ({ operation: 'get', path, options }) },
};

function checked(target: ItemTarget, specs: unknown, kind: keyof typeof specMakers): Spec[] {
  const fits = (spec: Spec | undefined): boolean => Object.hasOwn(specMakers[kind], spec?.operation ?? '');
  if (!Array.isArray(specs) || specs.length === 0 || !specs.every(fits))
    throw target.misuse(`the third argument must be an array of couchbase.${kind} values.`);
  for (const { path, options } of specs as Spec[]) {
    if (typeof path !== 'string') throw target.misuse('a path must be a string.');
    const { create_path = false, xattrs = false } = options ?? {};
    if (
      typeof (options ?? {}) !== 'object' ||
      typeof create_path !== 'boolean' ||
      typeof xattrs !== 'boolean'
    )
      throw target.misuse("a spec's options are create_path and xattrs, each true or false.");
  }
  return specs as Spec[];
}

function rootsOf({ table }: ItemTarget, item: Item): Roots {
  return {
    document: { value: toDocument(table.schema, item, scriptCodec) },
    xattrs: { value: xattrsOf(item, scriptCodec) },
  };
}

function placeOf(roots: Roots, { path, options }: Spec, createParents = false): Place {
  return new Place(options?.xattrs ? roots.xattrs : roots.document, path, createParents);
}

/** Applies all the specs to a copy of the item. If one is refused, none takes effect. */
function mutate(target: ItemTarget, item: Item, specs: Spec[]): { next: Item } | Refused {
  const roots = rootsOf(target, item);
  for (const spec of specs) {
    const create = spec.options?.create_path === true;
    try {
      // `mutateIn` has checked that the operation exists and has a value.
      const mutation = mutations[spec.operation]!;
      const place = placeOf(roots, spec, create);
      mutation(place, decode(spec.value!, scriptCodec), create);
    } catch (error) {
      if (!(error instanceof PathError)) throw error;
      // Couchbase returns these two, and throws the others.
      if (error.reason === 'PATH_NOT_FOUND') return refused('field_not_found', spec.path);
      if (error.reason === 'PATH_EXISTS') return refused('field_already_exists', spec.path);
      throw new KVError(`MutateInSpec.${spec.operation}: ${error.message}.`);
    }
  }
  const xattrs = roots.xattrs.value as Record<string, unknown>;
  return { next: target.table.item(target.id, roots.document.value, { expiry: target.expiry, xattrs }) };
}

function lookUp(roots: Roots, spec: Spec): { value?: unknown; success: boolean } {
  try {
    const { value } = placeOf(roots, spec);
    return value === undefined ? { success: false } : { value, success: true };
  } catch (error) {
    if (error instanceof PathError) return { success: false };
    throw error;
  }
}
