// The types of aws-cdk-lib need Node's, and a user's project may not load them.
/// <reference types="node" preserve="true" />
export { Binding, type UrlOptions } from './binding.ts';
export { EventingFunction } from './eventing-function.ts';
export type { FunctionAlarms } from './monitoring.ts';
export type { CouchbaseExportProps, EventingFunctionOptions, EventingFunctionProps } from './props.ts';
