import { AssetHashType, DockerImage } from 'aws-cdk-lib';
import { Code, Runtime } from 'aws-cdk-lib/aws-lambda';
import { packageFile } from '../lib/tooling/bundle/bundle.ts';
import { bundleLambda, bundleWorkers, type WorkerCode } from '../lib/tooling/bundle/lambda.ts';

export const LAMBDA_RUNTIME = Runtime.NODEJS_24_X;

/** The bundle of the four Lambdas that run the user's handlers. */
export function workerAsset(code: WorkerCode, codeId: string): Code {
  const file = 'script' in code ? code.script.file : code.module;
  return asset(`${file} ${codeId}`, (outdir) => bundleWorkers(code, outdir));
}

/** The bundle of a Lambda that holds none of the user's code. */
export function engineAsset(name: 'control' | 'provider'): Code {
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
