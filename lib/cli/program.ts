import { Command, CommanderError, Option } from 'commander';
import { createRequire } from 'node:module';
import { HOUR } from '../core/clock.ts';
import { UserError } from '../core/errors.ts';
import type { Command as Operation } from '../core/spec/request.ts';
import { count, duration, keyField, pairs, port } from './arguments.ts';
import type { CheckOptions } from './check.ts';
import type { DevOptions } from './dev.ts';
import type { OperateOptions } from './operate/connect.ts';
import type { ListOptions } from './operate/lists.ts';
import type { LogsOptions } from './operate/logs.ts';
import type { RunOptions } from './run/run.ts';
import { warn } from './terminal.ts';

const JSON_OPTION = ['--json', 'print JSON'] as const;
const EXIT_FAILURE = 1;
const EXIT_USAGE = 2;

/** Runs one command line and sets the exit code. It throws only for a bug of ours. */
export async function runCommand(args: readonly string[]): Promise<void> {
  try {
    await program().parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      // Commander also ends --help and --version by throwing, with the exit code 0.
      process.exitCode = error.exitCode === 0 ? 0 : EXIT_USAGE;
      return;
    }
    if (!(error instanceof UserError)) throw error;
    warn(error.message);
    process.exitCode = EXIT_FAILURE;
  }
}

/** Each command loads its code when it runs, so that none waits for another's SDK clients. */
function program(): Command {
  const { version } = createRequire(import.meta.url)('tablewake/package.json') as { version: string };
  const root = new Command('tablewake')
    .description('Try, develop and operate functions that react to changes in DynamoDB tables.')
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text) => warn(text.trimEnd()) });
  addLocalCommands(root.commandsGroup('On this machine:'));
  addOperatingCommands(root.commandsGroup('On AWS, or with --local on a running "tablewake dev":'));
  return root.helpCommand(false);
}

function addLocalCommands(root: Command): void {
  root
    .command('check')
    .description('say whether scripts, modules or Couchbase exports will run')
    .argument('<file...>')
    .option(...JSON_OPTION)
    .action(async (files: string[], options: CheckOptions) =>
      (await import('./check.ts')).check(files, options),
    );

  const run = root
    .command('run')
    .description('try a function on your documents, and print what it did')
    .argument('<file>', 'a script, a module or a Couchbase export')
    .requiredOption('--data <docs>', "the source's documents: a JSON array or JSON Lines")
    .option('--key <[table=]field>', 'the field that holds the key (default: _id, id or key)', keyField)
    .option('--table <name=docs>', 'fill another table before the deploy', pairs)
    .option('--advance <duration>', 'then move the clock, such as 25h, to fire timers', duration);
  withBindings(run)
    .option('--limit <n>', 'how many lines of each list to print', count, 10)
    .option('--json', 'print everything as JSON')
    .action(async (file: string, options: RunOptions) => (await import('./run/run.ts')).run(file, options));

  const dev = root
    .command('dev')
    .description('serve an embedded DynamoDB, run functions on it, and redeploy on every save')
    .argument('[file]', 'a script, a module or a Couchbase export (default: the CDK app in this folder)')
    .option('--port <n>', 'the port on 127.0.0.1 (default: 8642, or a free one if that is taken)', port)
    .option(
      '--keys <table=pk[,sk]>',
      'keys of a table that no template defines, such as orders=id,at:N',
      pairs,
    );
  withBindings(dev).action(async (file: string | undefined, options: DevOptions) =>
    (await import('./dev.ts')).dev(file, options),
  );
}

function withBindings(command: Command): Command {
  return command
    .option('--function <name>', 'which function, if there are several')
    .option('--bind <name=table>', 'bind a name to a table; the source table is "source"', pairs)
    .option('--constant <name=value>', 'give a constant, as JSON or as plain text', pairs)
    .option('--url <name=url>', 'point a URL binding here', pairs)
    .option('--secret <name=file>', "read a URL binding's token, or JSON login, from a file", pairs)
    .option('--allow-remote', "let the function's own URL bindings reach other machines");
}

function addOperatingCommands(root: Command): void {
  const command = (name: string, description: string): Command =>
    root
      .command(name)
      .description(description)
      .addOption(new Option('--local', 'use the running "tablewake dev"').conflicts(['profile', 'region']))
      .option('--profile <name>', 'the AWS profile')
      .option('--region <name>', 'the AWS region')
      .option(...JSON_OPTION);
  const named = (name: string, description: string): Command =>
    command(name, description).argument('<name>', 'the function, as "tablewake list" shows it');

  command('list', 'list the functions and their states').action(async (options: OperateOptions) =>
    (await import('./operate/status.ts')).list(options),
  );
  named('status', "show a function's state, and anything that holds it up").action(
    async (name: string, options: OperateOptions) =>
      (await import('./operate/status.ts')).status(name, options),
  );

  const operations: [Operation, string][] = [
    ['pause', 'stop handling; changes and timers wait'],
    ['resume', 'run OnDeploy, then handle what has waited'],
    ['deploy', 'run OnDeploy, then start from the feed boundary'],
    ['undeploy', 'stop handling, and drop the timers and the waiting changes'],
  ];
  for (const [kind, description] of operations) {
    named(kind, description).action(async (name: string, options: OperateOptions) =>
      (await import('./operate/operation.ts')).operate(kind, name, options),
    );
  }

  named('logs', 'print what a function has logged')
    .addOption(new Option('--since <duration>', 'how far back').argParser(duration).default(HOUR, '1h'))
    .option('-f, --follow', 'keep printing new lines')
    .action(async (name: string, options: LogsOptions) =>
      (await import('./operate/logs.ts')).logs(name, options),
    );

  const limit = ['--limit <n>', 'how many to print (default: 50, and all with --json)', count] as const;
  named('timers', 'list the pending timers, earliest first')
    .option(...limit)
    .action(async (name: string, options: ListOptions) =>
      (await import('./operate/lists.ts')).timers(name, options),
    );

  const failures = command('failures', 'list the kept failures, or replay them')
    .usage('[options] [replay] <name>')
    .argument('<words...>')
    .option(...limit)
    .action(async (words: string[], options: ListOptions) => {
      const [first = '', second] = words;
      if (second === undefined) return (await import('./operate/lists.ts')).failures(first, options);
      if (words.length > 2 || !words.includes('replay'))
        failures.error('error: use "failures <name>" or "failures replay <name>"');
      const name = first === 'replay' ? second : first;
      return (await import('./operate/operation.ts')).replay(name, options);
    });
}
