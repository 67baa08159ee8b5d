import type { BuildFailure } from 'esbuild';
import { resolve } from 'node:path';
import { UserError } from '../../core/errors.ts';
import { loadEntry } from '../../tooling/load/entry.ts';
import { buildCode } from '../simulator/code.ts';

export interface FilesToFix {
  readonly files: readonly string[];
  /** Whether the fix may also be a file that does not exist yet, as it is for an import that cannot be found. */
  readonly incomplete: boolean;
}

/** The files, besides its entry, in which the user may fix a function that could not be built. */
export function filesToFix(file: string): FilesToFix {
  try {
    const entry = loadEntry(file);
    if (entry.kind !== 'module') return { files: [], incomplete: false };
    const code = buildCode(entry);
    code.discard?.();
    return { files: code.files, incomplete: false };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const { errors = [] } = (error.cause ?? {}) as Partial<BuildFailure>;
    const files = errors.flatMap(({ location }) => (location ? resolve(location.file) : []));
    return { files, incomplete: files.length > 0 };
  }
}
