import { messageOf } from '../../../core/errors.ts';
import type { LocalLambda } from '../lambda.ts';
import { AwsError } from '../protocol.ts';
import type { LambdaTask } from './interpreter.ts';

/** Invokes a task's Lambda. The result and the error have the shapes that Step Functions gives them. */
export async function invokeTask(
  lambda: LocalLambda,
  { FunctionName, Payload }: LambdaTask,
): Promise<unknown> {
  try {
    const result = await lambda.invoke(FunctionName, structuredClone(Payload));
    // On AWS the result travels as JSON, which drops undefined fields and turns dates into text.
    return JSON.parse(JSON.stringify({ Payload: result ?? null }));
  } catch (error) {
    const errorType = error instanceof AwsError ? `Lambda.${error.name}` : (error as Error).name;
    const taskError = new Error(JSON.stringify({ errorType, errorMessage: messageOf(error) }));
    taskError.name = errorType;
    throw taskError;
  }
}
