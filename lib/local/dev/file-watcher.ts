import { watch, type FSWatcher } from 'chokidar';
import { dirname } from 'node:path';

/** An editor may empty a file before it fills it, and chokidar drops a second change within 50 ms. */
const SETTLE_MS = 60;
const SOURCE_FILE = /\.([cm]?[jt]sx?|json)$/;

/** Tells when one of a changing set of files has been saved. */
export class FileWatcher {
  private watcher?: FSWatcher;
  private watched = '';
  private pending?: NodeJS.Timeout;

  constructor(
    private readonly onSave: () => void,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** With `neighbours`, a new source file beside one of the files counts too. */
  async watch(files: ReadonlySet<string>, neighbours = false): Promise<void> {
    const watched = JSON.stringify([[...files].sort(), neighbours]);
    if (watched === this.watched) return;
    const earlier = this.watcher;
    // Folders, because a watch on a file is lost when an editor or git removes it and later puts it back.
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
    [this.watcher, this.watched] = [watcher, watched];
    await new Promise<void>((ready) => watcher.once('ready', ready));
    await earlier?.close();
  }

  async close(): Promise<void> {
    clearTimeout(this.pending);
    await this.watcher?.close();
  }
}
