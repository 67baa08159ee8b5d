import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { SECOND } from '../../core/clock.ts';
import { UserError } from '../../core/errors.ts';
import type { Declaration } from '../../runtimes/module/define.ts';
import { packageFile } from './bundle.ts';
import { bundleUserCode } from './module.ts';

const TIMEOUT_MS = 20 * SECOND;

/** It has one of the two. */
export interface ImportResult {
  readonly declaration?: Declaration;
  /** Why the module could not be imported. */
  readonly crash?: string;
}

interface ChildResult extends ImportResult {
  /** Why the module's default export is no valid definition. */
  readonly refusal?: string;
}

/**
 * Finds what a module declares, by importing it in a child process that has exactly the variables in `env`.
 * It takes a process because a construct cannot await an import, and because any timer or socket that the module
 * opens must end once the declaration is known.
 */
export function readDeclaration(file: string, env: NodeJS.ProcessEnv): ImportResult {
  const folder = mkdtempSync(join(tmpdir(), 'tablewake-'));
  try {
    const result = importInChild(file, folder, env);
    if (result.refusal !== undefined) throw new UserError(`${file}: ${result.refusal}`);
    return result;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

function importInChild(file: string, folder: string, env: NodeJS.ProcessEnv): ChildResult {
  const program = join(folder, 'read.mjs');
  const resultFile = join(folder, 'result.json');
  bundleUserCode({
    stdin: { contents: childProgram(file), resolveDir: folder },
    outfile: program,
    sourcemap: 'inline',
    sourcesContent: false,
  });
  const { error, status } = spawnSync(process.execPath, ['--enable-source-maps', program, resultFile], {
    env,
    stdio: 'ignore',
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
  });
  if (existsSync(resultFile)) return JSON.parse(readFileSync(resultFile, 'utf8')) as ChildResult;
  return { crash: error ? `It did not finish: ${error.message}` : `It exited with status ${status}.` };
}

/** The program writes its `ChildResult` to a file, because the module may print anything to stdout. */
function childProgram(file: string): string {
  return `
    import { writeFileSync } from 'node:fs';
    import { checkDefinition } from ${JSON.stringify(packageFile('lib/runtimes/module/check'))};
    const evaluate = async () => {
      const exported = (await import(${JSON.stringify(resolve(file))})).default;
      try { return { declaration: checkDefinition(exported).declaration }; }
      catch (error) { return { refusal: error.message }; }
    };
    const firstFrame = (error) => /\\n +at .*/.exec(error?.stack ?? '')?.[0] ?? '';
    const result = await evaluate().catch((error) => ({ crash: String(error) + firstFrame(error) }));
    writeFileSync(process.argv[2], JSON.stringify(result));
    process.exit();`;
}
