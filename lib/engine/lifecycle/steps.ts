export { handleStep } from './control-lambda.ts';
