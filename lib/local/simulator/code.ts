import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { bundleThread, packageFile } from '../../tooling/bundle/bundle.ts';
import { bundleUserCode } from '../../tooling/bundle/module.ts';
import type { Handlers } from '../../engine/calls/handlers.ts';
import { digest } from '../../core/items/content.ts';
import type { Definition } from '../../runtimes/module/define.ts';
import { ModuleHandlers } from '../../runtimes/module/handlers.ts';
import { ScriptHandlers } from '../../runtimes/script/handlers.ts';
import type { ScriptSource } from '../../runtimes/script/messages.ts';
import { Spawner } from '../../runtimes/script/spawner.ts';
import { DEFAULT_MEMORY_MB } from '../../core/spec/settings.ts';
import type { Runtime } from '../../core/spec/spec.ts';
import type { Revision } from '../../engine/state/control.ts';
import type { Environment } from '../aws/lambda.ts';
import { ThreadedModule } from './threaded-module.ts';

/** The user's code, ready for local Lambdas to carry. */
export interface LocalCode {
  readonly id: string;
  readonly runtime: Runtime;
  /** The files that it was made from. */
  readonly files: readonly string[];
  handlers(revision: Revision, process: Environment & { readonly skew: Float64Array }): Handlers;
  /** Removes what it keeps on disk. */
  discard?(): void;
}

export function scriptCode(script: ScriptSource): LocalCode {
  return {
    id: digest(script.source),
    runtime: 'script',
    files: [script.file],
    handlers: (revision, { clock }) =>
      new ScriptHandlers({
        script,
        revision,
        clock,
        spawner: new Spawner(bundleThread(), DEFAULT_MEMORY_MB),
      }),
  };
}

const definitionIds = new WeakMap<Definition, string>();

/** It runs in this thread, where a test can share variables with it, and where a busy loop cannot be stopped. */
export function definitionCode(definition: Definition): LocalCode {
  const id = definitionIds.get(definition) ?? randomUUID();
  definitionIds.set(definition, id);
  return {
    id,
    runtime: 'module',
    files: [],
    handlers: (revision, { clock }) => new ModuleHandlers(() => definition, revision, clock),
  };
}

export function moduleCode(entry: string, variables: Readonly<Record<string, string>> = {}): LocalCode {
  const contents = `import { serveModule } from ${JSON.stringify(packageFile('lib/local/simulator/module-thread'))};
    serveModule(() => import(${JSON.stringify(resolve(entry))}));`;
  const folder = mkdtempSync(join(tmpdir(), 'tablewake-'));
  const [file, discard] = [
    join(folder, 'module.mjs'),
    (): void => rmSync(folder, { recursive: true, force: true }),
  ];
  try {
    const { outputFiles, metafile } = bundleUserCode({
      stdin: { contents, resolveDir: process.cwd() },
      outfile: file,
      sourcemap: 'inline',
      sourcesContent: false,
      write: false,
      metafile: true,
    });
    const { text } = outputFiles[0]!;
    writeFileSync(file, text);
    return {
      id: digest(text.slice(0, text.lastIndexOf('//# sourceMappingURL='))),
      runtime: 'module',
      files: Object.keys(metafile.inputs)
        .filter((input) => input !== '<stdin>' && !input.includes('node_modules'))
        .map((input) => resolve(input)),
      handlers: (revision, { aws, skew, kill }) =>
        new ThreadedModule({
          file,
          revision,
          skew,
          kill,
          memoryMb: DEFAULT_MEMORY_MB,
          environment: { ...localEnvironment(aws), ...variables },
        }),
      discard,
    };
  } catch (error) {
    discard();
    throw error;
  }
}

/** The module's own AWS clients reach the local endpoint, and never the user's account. */
function localEnvironment({ endpoint, region, credentials }: Environment['aws']): Record<string, string> {
  const inherited = Object.entries(process.env as Record<string, string>).filter(
    ([name]) => !name.startsWith('AWS_'),
  );
  return {
    ...Object.fromEntries(inherited),
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: region,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  };
}
