import { extname } from 'node:path';
import { tokenTexts } from '../check/parse.ts';
import { UserError } from '../../core/errors.ts';
import { readExport, type ExportedFunction } from './export.ts';
import { readText } from '../data/text.ts';

export { checkExport } from './check-export.ts';
export { keyspaceName, type ExportedFunction } from './export.ts';

export type Entry =
  | { readonly kind: 'script'; readonly file: string; readonly source: string }
  | { readonly kind: 'module'; readonly file: string }
  | ExportEntry;

export interface ExportEntry {
  readonly kind: 'export';
  readonly file: string;
  readonly functions: ExportedFunction[];
}

/** Reads the file that holds a function. `file` is the path as it was given, which is how messages show it. */
export function loadEntry(file: string): Entry {
  const text = readText(file);
  const extension = extname(file).toLowerCase();
  if (extension === '.json') return { kind: 'export', file, functions: readExport(file, text) };
  if (['.ts', '.mts', '.mjs'].includes(extension) || hasDefaultExport(text)) return { kind: 'module', file };
  return { kind: 'script', file, source: text };
}

/** The function of that name, or the only one. */
export function pickFunction({ file, functions }: ExportEntry, name?: string): ExportedFunction {
  const matches = functions.filter((fn) => name === undefined || fn.name === name);
  if (matches.length === 1) return matches[0]!;
  const names = functions.map((fn) => JSON.stringify(fn.name)).join(', ');
  if (name === undefined)
    throw new UserError(`${file} has ${functions.length} functions. Name one of ${names}.`);
  if (matches.length === 0)
    throw new UserError(`${file} has no function named ${JSON.stringify(name)}. It has ${names}.`);
  throw new UserError(
    `${file} has ${matches.length} functions named ${JSON.stringify(name)}. Give each its own appname.`,
  );
}

/** Goes by tokens, so that a module with a syntax error is still known for a module. */
function hasDefaultExport(source: string): boolean {
  let previous = '';
  let inExportList = false;
  for (const token of tokenTexts(source)) {
    if (token === 'default' && (previous === 'export' || (inExportList && previous !== '.'))) return true;
    if (token === '{' || token === '}') inExportList = token === '{' && previous === 'export';
    previous = previous === '.' ? '' : token;
  }
  return false;
}
