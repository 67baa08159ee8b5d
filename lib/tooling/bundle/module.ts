import {
  buildSync,
  formatMessagesSync,
  type BuildFailure,
  type BuildOptions,
  type BuildResult,
} from 'esbuild';
import { UserError } from '../../core/errors.ts';
import { bundleOptions } from './bundle.ts';

/** Bundles code that includes a user's module. A build error becomes a `UserError` that gives the file and line. */
export function bundleUserCode<Options extends BuildOptions>(options: Options): BuildResult<Options> {
  try {
    return buildSync<BuildOptions>({
      ...bundleOptions,
      absWorkingDir: process.cwd(),
      ...options,
    }) as BuildResult<Options>;
  } catch (cause) {
    const { errors } = cause as Partial<BuildFailure>;
    if (!errors?.length) throw cause;
    const messages = formatMessagesSync(errors, { kind: 'error', color: false });
    throw new UserError(messages.join('').trim(), { cause });
  }
}
