import { fork, type ChildProcess, type ForkOptions } from 'node:child_process';
import { fileURLToPath } from 'node:url';

/** A process that answers each message with one of its own. */
export class Child {
  private readonly process: ChildProcess;
  /** Its first message. */
  readonly ready: Promise<string>;

  constructor(file: string, args: string[], options: ForkOptions) {
    this.process = fork(fileURLToPath(new URL(file, import.meta.url)), args, {
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      ...options,
    });
    this.ready = this.answer();
  }

  ask<Answer>(message: object | string): Promise<Answer> {
    this.process.send(message);
    return this.answer();
  }

  stop() {
    this.process.removeAllListeners('exit').kill();
  }

  private answer<Answer>(): Promise<Answer> {
    return new Promise((resolve, reject) => {
      this.process
        .removeAllListeners('exit')
        .once('exit', (code) => reject(new Error(`A benchmark process ended with code ${code}.`)));
      this.process.once('message', (message) => resolve(message as Answer));
    });
  }
}
