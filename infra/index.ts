export { Binding, type UrlOptions } from './binding.ts';
export { EventingFunction } from './eventing-function.ts';
export type { FunctionAlarms } from './monitoring.ts';
export type { CouchbaseExportProps, EventingFunctionOptions, EventingFunctionProps } from './props.ts';
