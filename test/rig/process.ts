import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { deferred, ignore, type Deferred } from '../../lib/core/deferred.ts';
import type { LambdaFunction } from '../../lib/local/aws/lambda.ts';
import type { Json } from './template.ts';

export interface Surroundings {
  /** The folder of the asset that the function's `Code` names. */
  readonly folder: string;
  readonly skew: Float64Array;
  readonly cloudFormationEndpoint: string;
  readonly onLine: (line: Json) => void;
}

/** Runs an `AWS::Lambda::Function` from its properties, each process in a thread that can be killed. */
export function bundledFunction(props: Json, around: Surroundings): LambdaFunction {
  const [file, handler] = props.Handler.split('.');
  return {
    timeoutSeconds: props.Timeout,
    start({ aws, clock, kill }) {
      const worker = new Worker(new URL('runtime.mjs', import.meta.url), {
        execArgv: [],
        workerData: {
          file: pathToFileURL(join(around.folder, `${file}.mjs`)).href,
          handler,
          skew: around.skew,
        },
        env: {
          ...props.Environment?.Variables,
          AWS_REGION: aws.region,
          AWS_ACCESS_KEY_ID: aws.credentials.accessKeyId,
          AWS_SECRET_ACCESS_KEY: aws.credentials.secretAccessKey,
          AWS_ENDPOINT_URL: aws.endpoint,
          AWS_ENDPOINT_URL_CLOUDFORMATION: around.cloudFormationEndpoint,
          AWS_EC2_METADATA_DISABLED: 'true',
          AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
          AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(props.MemorySize),
        },
      });
      let answer: Deferred<unknown>;
      worker.on('error', kill).on('exit', () => kill());
      worker.on('message', ({ line, idle, result, error }) => {
        if (line) around.onLine(JSON.parse(line));
        else if (idle !== undefined) void clock.idle(idle).then(() => worker.postMessage({ woken: true }));
        else if (error) answer.reject(Object.assign(new Error(), error));
        else answer.resolve(JSON.parse(result));
      });
      return {
        invoke(event, { deadline }) {
          answer = deferred();
          worker.postMessage({ event, deadline });
          return answer.promise;
        },
        close: () => worker.terminate().then(ignore),
      };
    },
  };
}
