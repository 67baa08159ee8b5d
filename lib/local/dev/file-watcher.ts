import { watch, type FSWatcher } from 'chokidar';
import { dirname } from 'node:path';

/**
 * How long to wait after a change before reporting it. An editor may empty a file and then fill it, and
 * chokidar does not report a second change that comes within 50 ms.
 */
const SETTLE_MS = 60;
const SOURCE_FILE = /\.([cm]?[jt]sx?|json)$/;

/** Calls `onSave` when one of a set of files has been saved. The set can be replaced at any time. */
export class FileWatcher {
  private watcher?: FSWatcher;
  /** The arguments of the latest `watch`, as JSON, so that a repeat of them can be skipped. */
  private watched = '';
  private pending?: NodeJS.Timeout;

  constructor(
    private readonly onSave: () => void,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Replaces the set of files. With `neighbours`, creating a source file beside one of them counts as a save. */
  async watch(files: ReadonlySet<string>, neighbours = false): Promise<void> {
    const watched = JSON.stringify([[...files].sort(), neighbours]);
    if (watched === this.watched) return;
    const earlier = this.watcher;
    // We watch the folders, because a watch on a file is lost when an editor or git removes and restores it.
    const folders = new Set(Array.from(files, (file) => dirname(file)));
    const counts = (path: string): boolean => files.has(path) || (neighbours && SOURCE_FILE.test(path));
    const watcher = watch([...folders], {
      depth: 0,
      ignoreInitial: true,
      ignored: (path) => !folders.has(path) && !counts(path),
    });
    watcher.on('error', this.onError).on('all', (event, path) => {
      if (!files.has(path) && event !== 'add') return;
      clearTimeout(this.pending);
      this.pending = setTimeout(this.onSave, SETTLE_MS);
    });
    this.watcher = watcher;
    this.watched = watched;
    // The earlier watcher stays open until the new one is ready, so that no save is missed in between.
    await new Promise<void>((ready) => watcher.once('ready', ready));
    await earlier?.close();
  }

  async close(): Promise<void> {
    clearTimeout(this.pending);
    await this.watcher?.close();
  }
}
