import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { UserError } from '../lib/core/errors.ts';
import type { BindingSpec, UrlAuth } from '../lib/core/spec/spec.ts';
import { assertFindings } from '../lib/tooling/check/check.ts';
import { checkExport } from '../lib/tooling/load/check-export.ts';
import { loadEntry, pickFunction } from '../lib/tooling/load/entry.ts';
import { exportBindings } from '../lib/tooling/load/export-bindings.ts';
import type { ExportedFunction } from '../lib/tooling/load/export.ts';
import { boundSecretId, boundTableName, type Binding } from './binding.ts';
import { KeyspaceTables } from './keyspace-tables.ts';
import type { CouchbaseExportProps, EventingFunctionProps } from './props.ts';

/** The key under which `fromCouchbaseExport` hands the constructor what it has read. */
export const EXPORTED = Symbol('exported');

export type ExportedProps = EventingFunctionProps & { readonly [EXPORTED]?: ExportedFunction };

/** Turns an export, and the tables and secrets that take the place of Couchbase's, into the construct's props. */
export function exportedProps(props: CouchbaseExportProps): ExportedProps {
  const { file, function: name, tables: givenTables, secrets: _secrets, ...options } = props;
  const entry = loadEntry(file);
  if (entry.kind !== 'export')
    throw new UserError(`${file} is not a Couchbase export. Give it to new EventingFunction() as "entry".`);
  const fn = pickFunction(entry, name);
  // Bindings in the props may mend what this check would refuse. The constructor checks the script in any case.
  if (!props.bindings) assertFindings(checkExport(file, fn));

  const tables = new KeyspaceTables(file, fn, { ...givenTables });
  refuseUnusedSecret(props, fn);
  const bindings = { ...props.bindings, ...ownBindings(props, fn, tables) };
  return { ...options, entry: file, source: tables.get(fn.keyspace), bindings, [EXPORTED]: fn };
}

/** The order of an export's bindings in the template. Another order would change the templates of deployed stacks. */
const TEMPLATE_ORDER: readonly BindingSpec['kind'][] = ['constant', 'table', 'url'];

/** The bindings of the export that the props do not replace. */
function ownBindings(
  { file, secrets = {}, bindings: replaced = {} }: CouchbaseExportProps,
  fn: ExportedFunction,
  tables: KeyspaceTables,
): Record<string, Binding> {
  const specs = exportBindings(fn, {
    tableFor: (keyspace) => boundTableName(tables.get(keyspace)),
    secretFor: ({ scheme }, alias) => requiredSecretId(file, alias, scheme, secrets[alias]),
    omits: (alias) => Object.hasOwn(replaced, alias),
  });
  const bindings = new Map<string, Binding>();
  for (const kind of TEMPLATE_ORDER) {
    for (const [alias, spec] of Object.entries(specs)) {
      if (spec.kind !== kind) continue;
      const keyspace = fn.tables[alias]?.keyspace;
      const secret = spec.kind === 'url' && spec.auth ? secrets[alias] : undefined;
      bindings.set(alias, { spec, table: keyspace && tables.get(keyspace), secret });
    }
  }
  return Object.fromEntries(bindings);
}

function requiredSecretId(file: string, alias: string, scheme: UrlAuth['scheme'], secret?: ISecret): string {
  if (secret) return boundSecretId(scheme, secret);
  const content = scheme === 'bearer' ? 'the token' : 'JSON with "username" and "password"';
  throw new UserError(
    `The URL binding ${alias} of ${file} uses ${scheme} authentication, and credentials cannot go in a template. Put ${content} in Secrets Manager, and pass secrets: { ${alias}: secret }.`,
  );
}

function refuseUnusedSecret({ file, secrets = {} }: CouchbaseExportProps, fn: ExportedFunction): void {
  const unused = Object.keys(secrets).find((alias) => !fn.urls[alias]?.auth);
  if (unused === undefined) return;
  throw new UserError(
    `"secrets" has ${unused}, but ${file} has no URL binding of that alias that authenticates. Remove it.`,
  );
}
