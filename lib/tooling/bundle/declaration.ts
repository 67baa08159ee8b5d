import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { packageFile } from './bundle.ts';
import { bundleUserCode } from './module.ts';
import { SECOND } from '../../core/clock.ts';
import { UserError } from '../../core/errors.ts';
import type { Declaration } from '../../runtimes/module/define.ts';

const TIMEOUT_MS = 20 * SECOND;

export interface Evaluated {
  readonly declaration?: Declaration;
  /** Why the module could not be imported. */
  readonly crash?: string;
}

/**
 * Finds what a module declares. It is imported in a child process, as a construct cannot await, and as
 * whatever the module starts must not outlive the question.
 */
export function readDeclaration(file: string, environment?: NodeJS.ProcessEnv): Evaluated {
  const folder = mkdtempSync(join(tmpdir(), 'tablewake-'));
  const [program, answer] = [join(folder, 'read.mjs'), join(folder, 'answer.json')];
  const contents = `
    import { writeFileSync } from 'node:fs';
    import { checkDefinition } from ${JSON.stringify(packageFile('lib/runtimes/module/check'))};
    const evaluate = async () => {
      const exported = (await import(${JSON.stringify(resolve(file))})).default;
      try { return { declaration: checkDefinition(exported).declaration }; }
      catch (error) { return { refusal: error.message }; }
    };
    const frame = (error) => /\\n +at .*/.exec(error?.stack ?? '')?.[0] ?? '';
    const result = await evaluate().catch((error) => ({ crash: String(error) + frame(error) }));
    writeFileSync(process.argv[2], JSON.stringify(result));
    process.exit();`;
  try {
    bundleUserCode({
      stdin: { contents, resolveDir: folder },
      outfile: program,
      sourcemap: 'inline',
      sourcesContent: false,
    });
    const { error, status } = spawnSync(process.execPath, ['--enable-source-maps', program, answer], {
      env: { ...process.env, NODE_OPTIONS: '', ...environment },
      stdio: 'ignore',
      timeout: TIMEOUT_MS,
      killSignal: 'SIGKILL',
    });
    if (!existsSync(answer))
      return { crash: error ? `It did not finish: ${error.message}` : `It exited with status ${status}.` };
    const result = JSON.parse(readFileSync(answer, 'utf8')) as Evaluated & { refusal?: string };
    if (result.refusal !== undefined) throw new UserError(`${file}: ${result.refusal}`);
    return result;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
