// Loads each of tablewake's Lambdas in a cloud assembly, in a folder where no package can be found.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readAssembly } from '../../lib/local/dev/assembly.ts';
import { VARIABLES } from '../../lib/core/spec/deployment.ts';

const assembly = process.argv[2]!;
const variables = Object.fromEntries(Object.values(VARIABLES).map((name) => [name, 'any']));
const handlers = new Map<string, Set<string>>();
for (const { template } of readAssembly(assembly)) {
  for (const { Type, Properties, Metadata } of Object.values(template.Resources ?? {})) {
    const [file, handler] = String(Properties?.['Handler']).split('.');
    const asset = Metadata?.['aws:asset:path'] as string;
    if (Type === 'AWS::Lambda::Function' && file === 'index')
      handlers.set(asset, (handlers.get(asset) ?? new Set()).add(handler!));
  }
}
assert(
  [...handlers.values()].some((names) => names.has('stream')),
  'The assembly has no stream Lambda.',
);

for (const [asset, names] of handlers) {
  const folder = mkdtempSync(join(tmpdir(), 'tablewake-bundle-'));
  try {
    cpSync(join(assembly, asset), folder, { recursive: true });
    const files = readdirSync(folder).filter((name) => name.endsWith('.mjs'));
    const program = `for (const file of ${JSON.stringify(files)}) await import('./' + file);
      const loaded = await import('./index.mjs');
      console.log(Object.keys(loaded).filter((name) => typeof loaded[name] === 'function').join());`;
    const { status, stdout, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', program], {
      cwd: folder,
      env: {
        ...process.env,
        ...variables,
        AWS_LAMBDA_FUNCTION_MEMORY_SIZE: '1024',
        AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      },
      encoding: 'utf8',
    });
    assert.equal(status, 0, `${asset} does not load: ${stderr.slice(-1500)}`);
    for (const name of names) assert(stdout.trim().split(',').includes(name), `${asset} lacks ${name}.`);
    for (const file of files)
      assert(
        !/aws-cdk-lib|dynalite|CommanderError/.test(readFileSync(join(folder, file), 'utf8')),
        `${asset} holds CDK, CLI or local code.`,
      );
    console.log(`  ${[...names].join(', ')}`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
