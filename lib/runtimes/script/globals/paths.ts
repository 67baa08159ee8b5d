import { getOwn, setOwn } from '../../../core/items/item.ts';

type Segment = string | number;
type Container = Record<string, unknown> | unknown[];

/** Why a sub-document operation cannot apply. `reason` is libcouchbase's name for it. */
export class PathError extends Error {
  constructor(
    readonly reason: 'PATH_NOT_FOUND' | 'PATH_EXISTS' | 'PATH_MISMATCH' | 'PATH_INVALID' | 'VALUE_INVALID',
    path: string,
  ) {
    super(`${reason.toLowerCase().replaceAll('_', ' ')} at ${JSON.stringify(path)}`);
  }
}

/** One segment of a path: an index in brackets, a name in backticks, or a plain name. */
const SEGMENT = /\[(-1|\d+)\]|(?:^|\.)(?:`((?:[^`]|``)*)`|([^.[\]`]+))/gy;

/** Reads `a.b[0]`. A name in backticks may hold dots and brackets, and `[-1]` is the last element. */
function parsePath(path: string): Segment[] {
  const matches = [...path.matchAll(SEGMENT)];
  if (path.startsWith('.') || matches.map(([text]) => text).join('') !== path)
    throw new PathError('PATH_INVALID', path);
  return matches.map(([, index, quoted, name = '']) => {
    if (index !== undefined) return Number(index);
    return quoted === undefined ? name : quoted.replaceAll('``', '`');
  });
}

/** The place that a path names inside `root.value`. The empty path names that value itself. */
export class Place {
  private readonly parent: Container;
  private readonly last: Segment;

  constructor(
    root: { value: unknown },
    readonly path: string,
    createParents = false,
  ) {
    this.parent = root;
    this.last = 'value';
    for (const segment of parsePath(path)) {
      // Only objects are created along the way, and never as elements of an array.
      const canCreate = createParents && typeof segment === 'string' && typeof this.last === 'string';
      if (canCreate && this.value === undefined) this.value = {};
      const child = this.value;
      if (child === undefined) throw this.error('PATH_NOT_FOUND');
      const fits = typeof segment === 'number' ? Array.isArray(child) : isPlainObject(child);
      if (!fits) throw this.error('PATH_MISMATCH');
      this.parent = child as Container;
      this.last = segment;
    }
  }

  get value(): unknown {
    return Array.isArray(this.parent)
      ? this.parent.at(this.last as number)
      : getOwn(this.parent, this.last as string);
  }

  set value(value: unknown) {
    if (Array.isArray(this.parent)) this.parent.splice(this.last as number, 1, value);
    else setOwn(this.parent, this.last as string, value);
  }

  /** The array and position, if the path ends in an index. */
  get element(): { array: unknown[]; index: number } | undefined {
    return Array.isArray(this.parent) ? { array: this.parent, index: this.last as number } : undefined;
  }

  remove(): void {
    if (Array.isArray(this.parent)) this.parent.splice(this.last as number, 1);
    else delete this.parent[this.last];
  }

  error(reason: PathError['reason']): PathError {
    return new PathError(reason, this.path);
  }
}

function isPlainObject(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}
