import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { bundleThread, outputText, packageFile } from '../../tooling/bundle/bundle.ts';
import { bundleUserCode } from '../../tooling/bundle/module.ts';
import type { ModuleEntry, ScriptEntry } from '../../tooling/load/entry.ts';
import type { Handlers } from '../../engine/calls/handlers.ts';
import { digest } from '../../core/items/content.ts';
import type { Definition } from '../../runtimes/module/define.ts';
import { ModuleHandlers } from '../../runtimes/module/handlers.ts';
import { ScriptHandlers } from '../../runtimes/script/handlers.ts';
import { Spawner } from '../../runtimes/script/spawner.ts';
import { DEFAULT_MEMORY_MB } from '../../core/spec/settings.ts';
import type { Runtime } from '../../core/spec/spec.ts';
import type { Revision } from '../../engine/state/control.ts';
import type { Environment } from '../aws/lambda.ts';
import { offlineEnvironment } from './environment.ts';
import { ThreadedModule } from './threaded-module.ts';

/** The code of one function, in any of the forms that local mode can run. */
export type LocalEntry = ScriptEntry | ModuleEntry | DefinitionEntry;

export interface DefinitionEntry {
  readonly kind: 'definition';
  readonly definition: Definition;
}

/** The user's code, ready for local Lambdas to carry. */
export interface LocalCode {
  readonly id: string;
  readonly runtime: Runtime;
  /** The files that it was made from. */
  readonly files: readonly string[];
  handlers(revision: Revision, process: Environment & { readonly skew: Float64Array }): Handlers;
  /** Removes its bundle from the disk. */
  discard?(): void;
}

/** Only a module in a file sees `variables`. */
export function buildCode(entry: LocalEntry, variables: Readonly<Record<string, string>> = {}): LocalCode {
  switch (entry.kind) {
    case 'script':
      return scriptCode(entry);
    case 'definition':
      return definitionCode(entry.definition);
    case 'module':
      return moduleCode(entry.file, variables);
  }
}

function scriptCode({ source, file }: ScriptEntry): LocalCode {
  return {
    id: digest(source),
    runtime: 'script',
    files: [file],
    handlers: (revision, { clock }) =>
      new ScriptHandlers({
        script: { source, file },
        revision,
        clock,
        spawner: new Spawner(bundleThread(), DEFAULT_MEMORY_MB),
      }),
  };
}

/** A definition has no text to digest, so each object gets a random id when it is first seen. */
const definitionIds = new WeakMap<Definition, string>();

/** A definition runs in this thread. A test can share variables with it, but a busy loop in it cannot be stopped. */
function definitionCode(definition: Definition): LocalCode {
  const id = definitionIds.get(definition) ?? randomUUID();
  definitionIds.set(definition, id);
  return {
    id,
    runtime: 'module',
    files: [],
    handlers: (revision, { clock }) => new ModuleHandlers(() => definition, revision, clock),
  };
}

/** A module is bundled into a temporary folder, and runs in a thread of its own. */
function moduleCode(entry: string, variables: Readonly<Record<string, string>>): LocalCode {
  const folder = mkdtempSync(join(tmpdir(), 'tablewake-'));
  const file = join(folder, 'module.mjs');
  const discard = (): void => rmSync(folder, { recursive: true, force: true });
  try {
    const { id, files } = bundleModule(entry, file);
    return {
      id,
      runtime: 'module',
      files,
      handlers: (revision, { aws, skew, kill }) =>
        new ThreadedModule({
          file,
          revision,
          skew,
          kill,
          memoryMb: DEFAULT_MEMORY_MB,
          environment: { ...offlineEnvironment(aws.endpoint, aws.credentials), ...variables },
        }),
      discard,
    };
  } catch (error) {
    discard();
    throw error;
  }
}

function bundleModule(entry: string, outfile: string): Pick<LocalCode, 'id' | 'files'> {
  const contents = `import { serveModule } from ${JSON.stringify(packageFile('lib/local/simulator/module-thread'))};
    serveModule(() => import(${JSON.stringify(resolve(entry))}));`;
  const result = bundleUserCode({
    stdin: { contents, resolveDir: process.cwd() },
    outfile,
    sourcemap: 'inline',
    sourcesContent: false,
    write: false,
    metafile: true,
  });
  const text = outputText(result);
  writeFileSync(outfile, text);

  // The source map changes when a comment moves a line, and that should not make a new revision.
  const withoutSourceMap = text.slice(0, text.lastIndexOf('//# sourceMappingURL='));
  const inputs = Object.keys(result.metafile.inputs).filter(
    (input) => input !== '<stdin>' && !input.includes('node_modules'),
  );
  return { id: digest(withoutSourceMap), files: inputs.map((input) => resolve(input)) };
}
