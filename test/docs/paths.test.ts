import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { pages } from './pages.ts';

/** A path under one of the repository's folders. The look-behind skips the tail of a longer path or of a link. */
const IN_A_FOLDER = /(?<![\w./-])(?:lib|functions|infra|test|examples|docs|\.ci)\/[\w./-]*/g;
/** The source files at the root. Other bare file names in the manual are the reader's own. */
const AT_THE_ROOT = /(?<=`)[\w-]+\.(?:config\.[jt]s|d\.ts)(?=`)/g;

function pathsIn(text: string): string[] {
  const found = [...(text.match(IN_A_FOLDER) ?? []), ...(text.match(AT_THE_ROOT) ?? [])];
  // A full stop after a path ends the sentence.
  return found.map((path) => path.replace(/\.$/, ''));
}

test('paths are found in prose, in code spans and in commands', () => {
  const text = 'See lib/a.ts. Run `vitest test/b/` with `c.config.js`, not `dist/lib/d.js` or `mine.ts`.';
  expect(pathsIn(text)).toEqual(['lib/a.ts', 'test/b/', 'c.config.js']);
});

test.each(pages)('every source path in %s exists', (page) => {
  const missing = pathsIn(readFileSync(page, 'utf8')).filter((path) => !existsSync(path));
  expect(missing).toEqual([]);
});
