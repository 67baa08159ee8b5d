import type { BuildFailure } from 'esbuild';
import { resolve } from 'node:path';
import { loadEntry } from '../../tooling/load/entry.ts';
import { UserError } from '../../core/errors.ts';
import { moduleCode } from '../simulator/code.ts';

/** Where the mend of a broken function may be made. `incomplete` means that it may be in a new file too. */
export function suspectFiles(entry: string): { files: readonly string[]; incomplete: boolean } {
  try {
    const code = loadEntry(entry).kind === 'module' ? moduleCode(entry) : undefined;
    code?.discard?.();
    return { files: code?.files ?? [], incomplete: false };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const { errors = [] } = (error.cause ?? {}) as Partial<BuildFailure>;
    const files = errors.flatMap(({ location }) => (location ? resolve(location.file) : []));
    return { files, incomplete: files.length > 0 };
  }
}
