import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { checkScript } from '../../lib/tooling/check/check.ts';
import { pages } from './pages.ts';

/** A sample whose first line names a file is saved under that name, so that others can import it. */
const samples = pages.flatMap((page) =>
  Array.from(
    readFileSync(page, 'utf8').matchAll(/^```(ts|js)\n(.*?)^```/gms),
    ([, language, code], index) => ({
      page,
      language,
      code,
      name: /^\/\/ ([\w.-]+\.[tj]s)\n/.exec(code)?.[1] ?? `${page.replace(/\W/g, '-')}-${index}.${language}`,
    }),
  ),
);

// Inside the checkout, so that imports resolve as they do for the source.
const folder = resolve(mkdtempSync('.samples-'));
afterAll(() => rmSync(folder, { recursive: true }));
for (const { name, code } of samples) writeFileSync(join(folder, name), code, { flag: 'wx' });

async function run(command: string, ...args: string[]) {
  const env = { ...process.env, NO_COLOR: '1' };
  const { stdout, code = 0 } = await promisify(execFile)(resolve('node_modules/.bin', command), args, {
    cwd: folder,
    env,
  }).catch((error) => error);
  return { stdout, code };
}

test('every script in the manual passes the check', () => {
  const scripts = samples.filter(({ language }) => language === 'js');
  expect(scripts.length).toBeGreaterThan(3);
  const findings = scripts.flatMap(({ code, name }) => checkScript(code, { file: name }));
  expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
});

test('every TypeScript sample compiles', async () => {
  const config = {
    extends: '../tsconfig.json',
    compilerOptions: { noEmit: true, moduleDetection: 'force' },
    include: ['*.ts'],
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
  expect(await run('tsc')).toEqual({ stdout: '', code: 0 });
});

test('the tests in the manual pass', async () => {
  const config = `import base from '../vitest.config.ts';
    export default { ...base, test: { ...base.test, include: ['*.test.ts'], maxWorkers: 1 } };`;
  writeFileSync(join(folder, 'vitest.config.mjs'), config);
  const { stdout, code } = await run('vitest', 'run');
  expect(stdout).toMatch(/Tests +\d+ passed \(\d+\)/);
  expect(code).toBe(0);
}, 180_000);

test('every link between pages leads somewhere', () => {
  const slug = (heading: string) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const broken = pages.flatMap((page) =>
    Array.from(readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)).flatMap(
      ([link, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        const headings = () =>
          Array.from(readFileSync(target, 'utf8').matchAll(/^#+ (.*)$/gm), ([, heading]) => slug(heading));
        return existsSync(target) && (!anchor || headings().includes(anchor)) ? [] : [`${page}: ${link}`];
      },
    ),
  );
  expect(broken).toEqual([]);
});
