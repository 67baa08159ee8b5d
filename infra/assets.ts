import { AssetHashType, DockerImage } from 'aws-cdk-lib';
import { Code, Runtime } from 'aws-cdk-lib/aws-lambda';
import { packageFile } from '../lib/tooling/bundle/bundle.ts';
import { bundleLambda, bundleWorkers } from '../lib/tooling/bundle/lambda.ts';
import type { FunctionPlan } from './plan.ts';

export const RUNTIME = Runtime.NODEJS_24_X;

export function workerCode({ code, codeId }: FunctionPlan): Code {
  const file = 'script' in code ? code.script.file : code.module;
  return asset(`${file} ${codeId}`, (outdir) => bundleWorkers(code, outdir));
}

export function ownCode(name: 'control' | 'provider'): Code {
  return asset(name, (outdir) => bundleLambda(name, outdir));
}

/** CDK bundles once for each `identity`, and not at all for a stack that is not being deployed. */
function asset(identity: string, bundle: (outdir: string) => void): Code {
  return Code.fromAsset(packageFile('functions'), {
    assetHashType: AssetHashType.OUTPUT,
    bundling: {
      environment: { identity },
      // CDK demands an image, and never pulls it when local bundling succeeds.
      image: DockerImage.fromRegistry('scratch'),
      local: {
        tryBundle(outdir) {
          bundle(outdir);
          return true;
        },
      },
    },
  });
}
