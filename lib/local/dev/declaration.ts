import { readDeclaration } from '../../tooling/bundle/declaration.ts';
import { UserError } from '../../core/errors.ts';
import type { Declaration } from '../../runtimes/module/define.ts';
import { RefusingServer } from './refusing-server.ts';
import { offlineEnvironment } from './environment.ts';

/** What a module declares. It is loaded out of reach of the user's AWS account. */
export async function declarationOf(entry: string): Promise<Declaration> {
  using refusingServer = await RefusingServer.start();
  const { declaration, crash } = readDeclaration(entry, offlineEnvironment(refusingServer.url));
  if (declaration) return declaration;
  throw new UserError(`${entry}: The module did not load: ${crash}`);
}
