import { readDeclaration } from '../../tooling/bundle/declaration.ts';
import { UserError } from '../../core/errors.ts';
import type { Declaration } from '../../runtimes/module/define.ts';
import { offlineEnvironment } from '../simulator/environment.ts';
import { RefusingServer } from './refusing-server.ts';

/** What a module declares. The module is imported with no way to reach the user's AWS account. */
export async function declarationOf(entry: string): Promise<Declaration> {
  using refusingServer = await RefusingServer.start();
  const { declaration, crash } = readDeclaration(entry, offlineEnvironment(refusingServer.url));
  if (declaration) return declaration;
  throw new UserError(`${entry}: The module did not load: ${crash}`);
}
