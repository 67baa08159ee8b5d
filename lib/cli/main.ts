#!/usr/bin/env node
import { createInterface } from 'node:readline';
import { runCommand } from './program.ts';
import { warn } from './terminal.ts';

// On Node 20 the SDK warns about its future releases. This package pins one that supports it.
process.env['AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED'] ??= 'true';

// A reader that has seen enough, such as `head`, closes the pipe. That ends a command as Ctrl-C would.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  const isHandled = process.emit('SIGTERM', 'SIGTERM');
  if (!isHandled) process.exit();
});

// Node pipes a thread's output straight to ours, so a module's `console.log` would be unescaped and could
// land in the middle of `--json` output. Send it to stderr through `warn` instead.
process.on('worker', ({ stdout, stderr }) => {
  for (const output of [stdout, stderr]) createInterface(output.unpipe()).on('line', warn);
});

await runCommand(process.argv.slice(2));
