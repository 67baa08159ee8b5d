import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** The arguments with which Node runs the command line from its sources, in any folder. */
export const MAIN = [
  '--import',
  pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href,
  fileURLToPath(new URL('../../lib/cli/main.ts', import.meta.url)),
];

export interface DevProcess extends AsyncDisposable {
  readonly endpoint: string;
  readonly pid: number;
  /** All that it has printed. */
  readonly output: string;
  /** Waits for output that matches, after what earlier calls have matched. Gives the text up to its end. */
  next(pattern: RegExp): Promise<string>;
  /** Sends Ctrl-C, and gives the exit code. */
  stop(): Promise<number | null>;
}

/** Starts `tablewake dev` on a free port, and waits until its first deploys have ended. */
export async function startDev(
  args: readonly string[],
  options: { cwd: string; env?: NodeJS.ProcessEnv },
): Promise<DevProcess> {
  const child = spawn(process.execPath, [...MAIN, 'dev', '--port', '0', ...args], {
    cwd: options.cwd,
    env: { ...process.env, ...options.env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const changes = new EventEmitter();
  let [output, matched, ended] = ['', 0, false];
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text: string) => changes.emit('change', (output += text)));
  const closed = once(child, 'close').finally(() => changes.emit('change', (ended = true)));

  async function next(pattern: RegExp): Promise<string> {
    for (const signal = AbortSignal.timeout(50_000); ;) {
      const match = pattern.exec(output.slice(matched));
      if (match) return output.slice(matched, (matched += match.index + match[0].length));
      if (ended || signal.aborted) throw new Error(`dev did not print ${pattern}. It printed:\n${output}`);
      await once(changes, 'change', { signal }).catch(() => undefined);
    }
  }

  async function stop(): Promise<number | null> {
    child.kill('SIGINT');
    return (await closed)[0] as number | null;
  }

  const banner = await next(/Save a file.*\n/).catch((error: unknown) =>
    stop().then(() => Promise.reject(error)),
  );
  return {
    endpoint: /DynamoDB is at (\S+)/.exec(banner)![1]!,
    pid: child.pid!,
    get output() {
      return output;
    },
    next,
    stop,
    async [Symbol.asyncDispose]() {
      await stop();
    },
  };
}
