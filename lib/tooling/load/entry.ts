import { extname } from 'node:path';
import { tokenTexts } from '../check/parse.ts';
import { UserError } from '../../core/errors.ts';
import { readExport, type ExportedFunction } from './export.ts';
import { readText } from '../data/text.ts';

const MODULE_EXTENSIONS = ['.ts', '.mts', '.mjs'];

/** The file that holds a user's function. */
export type Entry = ScriptEntry | ModuleEntry | ExportEntry;

export interface ScriptEntry {
  readonly kind: 'script';
  readonly file: string;
  readonly source: string;
}

export interface ModuleEntry {
  readonly kind: 'module';
  readonly file: string;
}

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
  if (MODULE_EXTENSIONS.includes(extension) || hasDefaultExport(text)) return { kind: 'module', file };
  return { kind: 'script', file, source: text };
}

/** The function of that name, or the only one. */
export function pickFunction({ file, functions }: ExportEntry, name?: string): ExportedFunction {
  const matches = functions.filter((fn) => name === undefined || fn.name === name);
  const [match] = matches;
  if (match && matches.length === 1) return match;

  const names = functions.map((fn) => JSON.stringify(fn.name)).join(', ');
  if (name === undefined)
    throw new UserError(`${file} has ${functions.length} functions. Name one of ${names}.`);
  if (matches.length === 0)
    throw new UserError(`${file} has no function named ${JSON.stringify(name)}. It has ${names}.`);
  throw new UserError(
    `${file} has ${matches.length} functions named ${JSON.stringify(name)}. Give each its own appname.`,
  );
}

/** One function of an export, as the script that it is. Messages call it `file#appname`. */
export function exportedScript(file: string, fn: ExportedFunction): ScriptEntry {
  return { kind: 'script', file: `${file}#${fn.name}`, source: fn.source };
}

/**
 * Looks for `export default` or `export { … default }`. It reads tokens and does not parse, so that a module
 * with a syntax error is still recognised as a module.
 */
function hasDefaultExport(source: string): boolean {
  let previous = '';
  let inExportList = false;
  for (const token of tokenTexts(source)) {
    if (token === 'default' && (previous === 'export' || (inExportList && previous !== '.'))) return true;
    if (token === '{' || token === '}') inExportList = token === '{' && previous === 'export';
    // A word after a dot is a property's name, as in `a.export`, and not a keyword.
    previous = previous === '.' ? '' : token;
  }
  return false;
}
