import { basename } from 'node:path';
import { UserError } from '../lib/core/errors.ts';
import { readDeclaration } from '../lib/tooling/bundle/declaration.ts';
import type { WorkerCode } from '../lib/tooling/bundle/lambda.ts';
import type { CodeToCheck } from '../lib/tooling/load/build-spec.ts';
import { exportedScript, loadEntry, type ScriptEntry } from '../lib/tooling/load/entry.ts';
import { EXPORTED, type ExportedProps } from './couchbase.ts';

/** What the construct learns from reading the user's code. */
export interface ConstructCode {
  readonly toCheck: CodeToCheck;
  readonly toBundle: WorkerCode;
  /** What handlers may do to the source without a binding. A module has it in its context, and a script does not. */
  readonly sourceAccess: 'none' | 'r' | 'rw';
  readonly warnings: readonly string[];
}

export function readCode({ entry: path, environment, [EXPORTED]: exported }: ExportedProps): ConstructCode {
  if (typeof path !== 'string')
    throw new UserError('"entry" is missing. Give the path of a script or module.');
  // Only the file's name is deployed, so that a checkout in another folder makes the same bundle.
  const fileName = basename(path);
  if (exported) return scriptCode(exportedScript(path, exported), exportedScript(fileName, exported).file);

  const entry = loadEntry(path);
  if (entry.kind === 'export')
    throw new UserError(`${path} is a Couchbase export. Use EventingFunction.fromCouchbaseExport().`);
  return entry.kind === 'script' ? scriptCode(entry, fileName) : moduleCode(path, environment);
}

function scriptCode(entry: ScriptEntry, deployedName: string): ConstructCode {
  // The line endings of a checkout must not make a new revision.
  const source = entry.source.replaceAll('\r\n', '\n');
  return {
    toCheck: entry,
    toBundle: { script: { source, file: deployedName } },
    sourceAccess: 'none',
    warnings: [],
  };
}

function moduleCode(path: string, environment: ExportedProps['environment']): ConstructCode {
  const { declaration, crash } = readDeclaration(path, { ...process.env, NODE_OPTIONS: '', ...environment });
  const warning = `Importing ${path} failed at synth, so its bindings are unchecked, and its source is read-only unless it is bound read-write. If it fails in Lambda too, so will the deploy. ${crash}`;
  return {
    toCheck: { kind: 'module', file: path, declaration },
    toBundle: { module: path },
    sourceAccess: declaration?.source.kind === 'writableTable' ? 'rw' : 'r',
    warnings: declaration ? [] : [warning],
  };
}
