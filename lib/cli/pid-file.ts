import { lstatSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, sep } from 'node:path';
import { UserError } from '../core/errors.ts';

interface PidFile {
  readonly port: number;
  readonly folder: string;
  readonly startedAt: number;
}

const FILE = /^tablewake-dev-(\d+)\.json$/;

/** Writes the file by which `--local` finds this `dev` process. Disposing removes it. */
export function writePidFile(endpoint: string, folder: string): Disposable {
  const file = join(tmpdir(), `tablewake-dev-${process.pid}.json`);
  const pidFile: PidFile = { port: Number(new URL(endpoint).port), folder, startedAt: Date.now() };
  const remove = (): void => rmSync(file, { force: true });
  remove();
  writeFileSync(file, JSON.stringify(pidFile), { flag: 'wx', mode: 0o600 });
  return { [Symbol.dispose]: remove };
}

/** The endpoint of the `dev` that was started in `folder` or nearest above it, or else of the only one. */
export function findDev(folder: string): string {
  const all = readdirSync(tmpdir()).flatMap((name) => read(name) ?? []);
  const [nearest] = all
    .filter((dev) => join(folder, sep).startsWith(join(dev.folder, sep)))
    .sort((a, b) => b.folder.length - a.folder.length || b.startedAt - a.startedAt);
  const found = nearest ?? (all.length === 1 ? all[0] : undefined);
  if (found) return `http://127.0.0.1:${found.port}`;
  throw new UserError(
    all.length === 0
      ? 'No "tablewake dev" is running. Start one, or leave out --local to use AWS.'
      : `"tablewake dev" is running in ${all.map((dev) => dev.folder).join(' and in ')}. Run this in the folder that you mean.`,
  );
}

function read(name: string): PidFile | undefined {
  const file = join(tmpdir(), name);
  const pid = Number(FILE.exec(name)?.[1]);
  try {
    // The folder may be shared with other users.
    if (!pid || lstatSync(file).uid !== (process.getuid?.() ?? 0)) return undefined;
    // Signal 0 sends nothing, and throws if there is no such process.
    process.kill(pid, 0);
    return JSON.parse(readFileSync(file, 'utf8')) as PidFile;
  } catch (error) {
    // A `dev` that was killed had no time to remove its file.
    if ((error as NodeJS.ErrnoException).code === 'ESRCH') rmSync(file, { force: true });
    return undefined;
  }
}
